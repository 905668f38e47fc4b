set(runtime standalone)
if(ADJOIN_USE_KOKKOS)
  set(runtime kokkos)
endif()

# The layers above add their few compiled files to this library.
adjoin_library(adjoin machine/${adjoin_machine}/native.cpp runtime/${runtime}/runtime.cpp)
set_target_properties(adjoin_adjoin PROPERTIES OUTPUT_NAME adjoin)
target_link_libraries(adjoin_adjoin PUBLIC adjoin_runtime)
adjoin_detail_set_language(adjoin_adjoin)
adjoin_host_sources(adjoin backends machine/call_stack.cpp machine/device.cpp machine/fork.cpp runtime/capture.cpp runtime/memory.cpp runtime/observer.cpp runtime/queue.cpp runtime/schedule.cpp)
