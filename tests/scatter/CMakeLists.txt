adjoin_test_program(scatter scatter adjoin::adjoin large.cpp)
target_sources(test_scatter PRIVATE together.cpp)
adjoin_compile_kernels(test_scatter)

# It instantiates every strategy for many types on small arrays, so optimising it would cost far more than it saves.
if(NOT ADJOIN_BACKEND_CUDA)
  set_source_files_properties(together.cpp PROPERTIES COMPILE_OPTIONS -O0)
endif()

foreach(part IN ITEMS cases order conversions shapes derivatives)
  adjoin_add_test(scatter.${part} scatter COMMAND test_scatter --filenames-as-tags "[#${part}]")
endforeach()
if(ADJOIN_BACKEND_OPENMP)
  foreach(threads IN ITEMS 1 5)
    adjoin_add_test(scatter.threads.${threads} scatter COMMAND test_scatter --filenames-as-tags "[#cases],[#order],[#shapes]")
    set_tests_properties(scatter.threads.${threads} PROPERTIES ENVIRONMENT OMP_NUM_THREADS=${threads})
  endforeach()
endif()
