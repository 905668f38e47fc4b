adjoin_host_sources(adjoin ad footprint.cpp faults.cpp journal.cpp gradient_check.cpp)
