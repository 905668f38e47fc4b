adjoin_test_program(scatter scatter adjoin::adjoin cases.cpp shapes.cpp derivatives.cpp large.cpp)

# These instantiate every strategy for many types on small arrays, so optimising them would cost far more than it saves.
set_source_files_properties(cases.cpp shapes.cpp derivatives.cpp PROPERTIES COMPILE_OPTIONS -O0)
