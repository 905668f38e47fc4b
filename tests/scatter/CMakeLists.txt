adjoin_test_program(scatter scatter adjoin::adjoin large.cpp)
target_sources(test_scatter PRIVATE together.cpp)
adjoin_compile_kernels(test_scatter)

# It instantiates every strategy for many types on small arrays, so optimising it would cost far more than it saves.
if(NOT ADJOIN_BACKEND_CUDA)
  set_source_files_properties(together.cpp PROPERTIES COMPILE_OPTIONS -O0)
endif()

# They make thousands of small launches, between which a spinning thread would starve a test that runs beside them.
foreach(part IN ITEMS cases shapes derivatives)
  adjoin_add_test(scatter.${part} scatter COMMAND test_scatter --filenames-as-tags "[#${part}]")
  set_tests_properties(scatter.${part} PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
endforeach()
if(ADJOIN_BACKEND_OPENMP)
  foreach(threads IN ITEMS 1 5)
    adjoin_add_test(scatter.threads.${threads} scatter COMMAND test_scatter --filenames-as-tags "[#cases],[#shapes]")
    set_tests_properties(scatter.threads.${threads} PROPERTIES ENVIRONMENT "OMP_WAIT_POLICY=passive;OMP_NUM_THREADS=${threads}")
  endforeach()
endif()

add_library(refuse_integer_mean OBJECT EXCLUDE_FROM_ALL refused.cpp)
target_link_libraries(refuse_integer_mean PRIVATE adjoin::adjoin)
set_target_properties(refuse_integer_mean PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
adjoin_compile_kernels(refuse_integer_mean)
add_test(NAME refusal.integer_mean COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target refuse_integer_mean)
set_tests_properties(refusal.integer_mean PROPERTIES LABELS "scatter;compile" RESOURCE_LOCK build
                     PASS_REGULAR_EXPRESSION "(error|failed)[^\n]*adjoin: a mean of integers is refused")
