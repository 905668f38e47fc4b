set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3 REQUIRED COMPONENTS CXX)

# Open MPI must be told that there may be more ranks than cores, and that containers run as root. Ranks stay on this
# machine, and talk through shared memory.
function(adjoin_runs_on_ranks test)
  set_tests_properties(${test} PROPERTIES TIMEOUT 180 ENVIRONMENT
    "OMPI_MCA_rmaps_base_oversubscribe=1;PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe;OMPI_ALLOW_RUN_AS_ROOT=1;OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1;OMPI_MCA_pml=ob1;OMPI_MCA_btl=^tcp,openib,ofi,uct;OMPI_MCA_mpi_yield_when_idle=1")
endfunction()

function(adjoin_mpi_test name)
  adjoin_add_test(mpi.${name} mpi COMMAND ${ARGN})
  adjoin_runs_on_ranks(mpi.${name})
endfunction()

add_executable(test_mpi collectives.cpp)
target_link_libraries(test_mpi PRIVATE adjoin_test_support adjoin::mpi)
adjoin_compile_kernels(test_mpi)
adjoin_own_target(test_mpi)

foreach(name IN ITEMS own_mpi threads)
  add_executable(test_${name} ${name}.cpp)
  target_link_libraries(test_${name} PRIVATE MPI::MPI_CXX Threads::Threads)
  adjoin_link_from_host(test_${name} adjoin::mpi)
  adjoin_own_target(test_${name})
endforeach()

set(launcher ${MPIEXEC_EXECUTABLE} ${MPIEXEC_PREFLAGS} ${MPIEXEC_NUMPROC_FLAG})
foreach(ranks IN ITEMS 1 2 3)
  adjoin_mpi_test(collectives.${ranks} ${launcher} ${ranks} $<TARGET_FILE:test_mpi> --order decl)
endforeach()
adjoin_mpi_test(own_mpi ${launcher} 3 $<TARGET_FILE:test_own_mpi>)
foreach(level IN ITEMS funneled serialized)
  adjoin_mpi_test(threads.${level} ${launcher} 2 $<TARGET_FILE:test_threads> ${level})
endforeach()
set_tests_properties(mpi.threads.funneled PROPERTIES PASS_REGULAR_EXPRESSION "adjoin: warning: .* needs MPI_THREAD_SERIALIZED"
                     SKIP_REGULAR_EXPRESSION "granted another level")
set_tests_properties(mpi.threads.serialized PROPERTIES FAIL_REGULAR_EXPRESSION "adjoin: warning")
if(ADJOIN_BUILD_APP)
  adjoin_mpi_test(fit Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/tests/fit/ranks.py $<TARGET_FILE:adjoin_app> ${launcher})
endif()
