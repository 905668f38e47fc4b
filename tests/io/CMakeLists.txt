# The tests are in Python, and reach the library through a small program that needs no device.
add_executable(test_io_probe probe.cpp)
target_link_libraries(test_io_probe PRIVATE fmt::fmt)
adjoin_link_from_host(test_io_probe adjoin::io)
adjoin_own_target(test_io_probe)

foreach(part IN ITEMS readers limits writer locales)
  adjoin_add_test(io.${part} io COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${part}.py $<TARGET_FILE:test_io_probe>)
endforeach()
