adjoin_host_sources(adjoin ad launch/footprint.cpp reverse/faults.cpp program/journal.cpp program/gradient_check.cpp)
