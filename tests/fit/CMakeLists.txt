foreach(part IN ITEMS recovery bad_input checks physical many command_line)
  adjoin_add_test(fit.${part} fit COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${part}.py $<TARGET_FILE:adjoin_app>)
endforeach()
