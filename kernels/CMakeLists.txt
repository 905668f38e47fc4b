adjoin_host_sources(adjoin random random/checks.cpp)
add_subdirectory(scatter)

if(ADJOIN_BUILD_MOLECULAR)
  add_subdirectory(molecular)
endif()
if(ADJOIN_BUILD_MPI)
  add_subdirectory(distributed)
endif()
