find_package(NLopt 2.5 REQUIRED)

add_library(adjoin_fit_kernels STATIC batches.cpp)
target_link_libraries(adjoin_fit_kernels PRIVATE adjoin::molecular)
adjoin_compile_kernels(adjoin_fit_kernels)
adjoin_source_target(adjoin_fit_kernels)

target_sources(adjoin_app PRIVATE command.cpp frames.cpp groups.cpp minimize.cpp misfit.cpp ranks.cpp scaling.cpp summary.cpp)
target_link_libraries(adjoin_app PRIVATE ${NLOPT_LIBRARIES})  # Debian has two builds of it, whose targets differ in name.
target_compile_definitions(adjoin_app PRIVATE ADJOIN_APP_HAS_MPI=$<BOOL:${ADJOIN_BUILD_MPI}>)
adjoin_link_from_host(adjoin_app adjoin_fit_kernels)
if(ADJOIN_BUILD_MPI)
  adjoin_link_from_host(adjoin_app adjoin::mpi)
endif()
