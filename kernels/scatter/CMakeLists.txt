adjoin_host_sources(adjoin scatter route.cpp strategy.cpp)

# The kernels that do not depend on the element type.
add_library(adjoin_scatter_kernels OBJECT indices.cpp itinerary.cpp gather.cpp counts.cpp)
if(ADJOIN_BACKEND_OPENMP)
  target_sources(adjoin_scatter_kernels PRIVATE runs.cpp)
endif()
target_link_libraries(adjoin_scatter_kernels PRIVATE adjoin_headers adjoin_runtime)
adjoin_detail_set_language(adjoin_scatter_kernels)
adjoin_source_target(adjoin_scatter_kernels)
target_sources(adjoin_adjoin PRIVATE $<TARGET_OBJECTS:adjoin_scatter_kernels>)
