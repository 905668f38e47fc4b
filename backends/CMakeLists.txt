set(machine gpu)
if(ADJOIN_BACKEND_OPENMP)
  set(machine host)
endif()
set(runtime standalone)
if(ADJOIN_USE_KOKKOS)
  set(runtime kokkos)
endif()

# The layers above add their few compiled files to this library.
adjoin_library(adjoin device.cpp memory.cpp queue.cpp language/schedule.cpp ${machine}/native.cpp ${runtime}/runtime.cpp)
set_target_properties(adjoin_adjoin PROPERTIES OUTPUT_NAME adjoin)
target_link_libraries(adjoin_adjoin PUBLIC adjoin_runtime)
