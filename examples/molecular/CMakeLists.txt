adjoin_example(potentials molecular)
target_link_libraries(example_potentials PRIVATE adjoin::molecular)
adjoin_example(fit_sigma fit)
target_link_libraries(example_fit_sigma PRIVATE adjoin::molecular)
