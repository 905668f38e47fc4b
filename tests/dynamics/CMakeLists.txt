adjoin_test_program(dynamics fit adjoin::molecular oscillators.cpp fluid.cpp constraints.cpp ensembles.cpp)
# The time goes into the library's compiled force field.
if(NOT ADJOIN_BACKEND_CUDA)
  target_compile_options(test_dynamics PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1>)
endif()
