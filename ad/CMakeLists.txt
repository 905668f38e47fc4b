adjoin_host_sources(adjoin ad launch/footprint.cpp launch/warnings.cpp launch/constant_warnings.cpp reverse/faults.cpp reverse/tape_stages.cpp
                    generated/adjoint.cpp program/run.cpp program/journal.cpp program/shadows.cpp program/snapshots.cpp program/moved_arrays.cpp program/moved_views.cpp program/watch.cpp
                    program/gradient_check.cpp solvers/sparsity.cpp solvers/convergence.cpp solvers/captures.cpp)
