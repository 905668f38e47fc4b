# pip builds the package as it would for a user, into the environment of ADJOIN_TEST_PYTHON, and pytest runs on that.
if(NOT ADJOIN_TEST_PYTHON)
  add_test(NAME python.install COMMAND ${CMAKE_COMMAND} -E echo "ADJOIN_TEST_PYTHON names no interpreter")
  set_tests_properties(python.install PROPERTIES LABELS python SKIP_REGULAR_EXPRESSION "no interpreter")
  return()
endif()

set(settings --config-settings=build-dir=${CMAKE_CURRENT_BINARY_DIR}/pip --config-settings=cmake.define.CMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER})
foreach(option IN ITEMS ADJOIN_BACKEND ADJOIN_WARNINGS_AS_ERRORS)
  list(APPEND settings --config-settings=cmake.define.${option}=${${option}})
endforeach()
# The Kokkos that the scripts fetch needs a C library that a stock Python does not have.
if(ADJOIN_USE_KOKKOS AND NOT ADJOIN_DETAIL_FETCHED_LIBRARIES)
  list(APPEND settings --config-settings=cmake.define.Kokkos_DIR=${Kokkos_DIR})
endif()
add_test(NAME python.install COMMAND ${ADJOIN_TEST_PYTHON} -m pip install ${settings} ${PROJECT_SOURCE_DIR})
set_tests_properties(python.install PROPERTIES LABELS "python;compile" FIXTURES_SETUP python TIMEOUT 3600 RUN_SERIAL ON)

foreach(part IN ITEMS torch jax models rows jobs bad_input ase openmm)
  adjoin_add_test(python.${part} python COMMAND ${ADJOIN_TEST_PYTHON} -B -m pytest -p no:cacheprovider -ra ${CMAKE_CURRENT_SOURCE_DIR}/test_${part}.py)
  # pytest ends with status 5 if it has skipped a whole file, for want of its framework.
  set_tests_properties(python.${part} PROPERTIES FIXTURES_REQUIRED python SKIP_RETURN_CODE 5
                       ENVIRONMENT XLA_PYTHON_CLIENT_PREALLOCATE=false)
endforeach()
