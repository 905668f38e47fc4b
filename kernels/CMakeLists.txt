adjoin_host_sources(adjoin random random/checks.cpp)

if(ADJOIN_BUILD_MOLECULAR)
  adjoin_library(molecular molecular/neighbor_list.cpp molecular/force_field_float.cpp molecular/force_field_double.cpp)
  target_link_libraries(adjoin_molecular PUBLIC adjoin::adjoin)
  adjoin_compile_kernels(adjoin_molecular)
  adjoin_host_sources(molecular molecular molecular/box.cpp molecular/system.cpp molecular/neighbor_checks.cpp)
endif()
