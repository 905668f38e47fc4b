target_sources(adjoin_adjoin PRIVATE aliasing.cpp faults.cpp)
