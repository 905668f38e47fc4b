# The generator's own tests. Those in ad/ run on it too.

set(ADJOIN_TEST_FIRST_PROGRAM 0 CACHE STRING "The seed of the first random source program")
set(count 16)
if(NOT ADJOIN_BACKEND_OPENMP)
  set(count 6)  # Their tapes take a GPU's compiler many seconds each.
endif()
set(ADJOIN_TEST_PROGRAM_COUNT ${count} CACHE STRING "How many random source programs to test")
set(ADJOIN_TEST_GROUP_PROGRAM_COUNT 6 CACHE STRING "How many random workgroup programs to test")
# Make does not notice that a command has changed, so its arguments are also kept in a file.
file(CONFIGURE OUTPUT programs.seeds CONTENT "${ADJOIN_TEST_FIRST_PROGRAM} ${ADJOIN_TEST_PROGRAM_COUNT} ${ADJOIN_TEST_GROUP_PROGRAM_COUNT}")
add_custom_command(OUTPUT programs.hpp DEPENDS write_programs.py ${CMAKE_CURRENT_BINARY_DIR}/programs.seeds VERBATIM
                   COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/write_programs.py programs.hpp ${ADJOIN_TEST_FIRST_PROGRAM}
                           ${ADJOIN_TEST_PROGRAM_COUNT})
add_custom_command(OUTPUT group_programs.hpp DEPENDS write_group_programs.py write_programs.py ${CMAKE_CURRENT_BINARY_DIR}/programs.seeds VERBATIM
                   COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/write_group_programs.py group_programs.hpp
                           ${ADJOIN_TEST_FIRST_PROGRAM} ${ADJOIN_TEST_GROUP_PROGRAM_COUNT})
add_custom_target(adjoin_random_programs DEPENDS programs.hpp group_programs.hpp)

# The references are only run on tiny inputs, and an optimiser would spend minutes on their tapes.
add_library(adjoin_test_references OBJECT references.cpp)
target_link_libraries(adjoin_test_references PRIVATE adjoin_test_support adjoin::adjoin)
if(NOT ADJOIN_BACKEND_CUDA)
  target_compile_options(adjoin_test_references PRIVATE -O0)
endif()
adjoin_detail_set_language(adjoin_test_references)

adjoin_test_program(random_programs ad adjoin::adjoin random_programs.cpp)
target_link_libraries(test_random_programs PRIVATE adjoin_test_references)
adjoin_test_program(random_groups ad adjoin::adjoin random_groups.cpp)
foreach(target IN ITEMS test_random_programs test_random_groups adjoin_test_references)
  target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(${target} adjoin_random_programs)
endforeach()

adjoin_test_program(declined ad adjoin::adjoin declined.cpp)
target_sources(test_declined PRIVATE namesake.cpp)
adjoin_compile_kernels(test_declined)

# adjoin_message_test(<name> <pattern> <whether adjoints are required>)
function(adjoin_message_test name pattern ADJOIN_REQUIRE_GENERATED_ADJOINTS)
  add_library(message_${name} OBJECT EXCLUDE_FROM_ALL messages.cpp)
  target_link_libraries(message_${name} PRIVATE adjoin::adjoin)
  target_compile_definitions(message_${name} PRIVATE ${name})
  set_target_properties(message_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  adjoin_compile_kernels(message_${name})
  add_test(NAME ad.message.${name}
           COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DTARGET=message_${name} -DOBJECT=$<TARGET_OBJECTS:message_${name}>
                   -DPATTERN=${pattern} -DFAILS=${ADJOIN_REQUIRE_GENERATED_ADJOINTS} -P ${CMAKE_CURRENT_SOURCE_DIR}/expect_message.cmake)
  set_tests_properties(ad.message.${name} PROPERTIES LABELS "ad;compile" RESOURCE_LOCK build)
endfunction()

set(reason "adjoin: the adjoint of Opaque is left to the tape, because it calls v?printf")
adjoin_message_test(noted "messages.cpp:12: note: ${reason}" OFF)
adjoin_message_test(required "messages.cpp:12: error: ${reason}" ON)
adjoin_message_test(unreadable "note: adjoin: .* because clang cannot compile it: .*messages.cpp:5.*only for the compiler" OFF)

get_property(derive GLOBAL PROPERTY ADJOIN_DETAIL_DERIVE)
add_test(NAME ad.launcher COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/launcher.py ${derive})
set_tests_properties(ad.launcher PROPERTIES LABELS "ad;compile")
