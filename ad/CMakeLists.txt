adjoin_host_sources(adjoin ad launch/footprint.cpp reverse/faults.cpp generated/adjoint.cpp program/journal.cpp program/gradient_check.cpp)
