adjoin_test_program(dynamics fit adjoin::molecular oscillators.cpp fluid.cpp)
