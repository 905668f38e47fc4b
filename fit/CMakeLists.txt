# The library is private: only the program links it, and it is not installed.
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(NLopt 2.5 REQUIRED)

# The one file that launches kernels is a target of its own, so that a GPU's compiler sees neither Eigen nor fmt.
add_library(adjoin_fit_kernels STATIC batches.cpp)
target_link_libraries(adjoin_fit_kernels PRIVATE adjoin::molecular)
adjoin_detail_set_language(adjoin_fit_kernels)
adjoin_source_target(adjoin_fit_kernels)

add_library(adjoin_fit STATIC fit.cpp frames.cpp groups.cpp loss.cpp minimize.cpp preconditioner.cpp ranks.cpp)
# Debian has two builds of NLopt, whose targets differ in name.
target_link_libraries(adjoin_fit PRIVATE Eigen3::Eigen fmt::fmt ${NLOPT_LIBRARIES})
# Every rank runs the optimiser itself, and all must take the same steps. These keep Eigen's order of sums from
# depending on the alignment of an array or on the size of a processor's caches.
target_compile_definitions(adjoin_fit PRIVATE EIGEN_DONT_VECTORIZE EIGEN_NO_CPUID)
adjoin_link_from_host(adjoin_fit adjoin_fit_kernels adjoin::io)
adjoin_source_target(adjoin_fit)
