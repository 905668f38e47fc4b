adjoin_example(potentials molecular)
target_link_libraries(example_potentials PRIVATE adjoin::molecular)
