adjoin_test_program(dynamics fit adjoin::molecular oscillators.cpp fluid.cpp constraints.cpp ensembles.cpp)
set_tests_properties(fit.oscillators fit.fluid fit.constraints fit.ensembles PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
# The time goes into the library's compiled force field.
target_compile_options(test_dynamics PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1>)
