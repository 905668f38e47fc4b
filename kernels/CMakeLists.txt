adjoin_compile_kernels(adjoin_adjoin)

if(ADJOIN_BUILD_MOLECULAR)
  adjoin_library(molecular molecular/box.cpp molecular/system.cpp molecular/neighbor_list.cpp
                 molecular/force_field_float.cpp molecular/force_field_double.cpp)
  target_link_libraries(adjoin_molecular PUBLIC adjoin::adjoin)
  adjoin_compile_kernels(adjoin_molecular)
endif()
