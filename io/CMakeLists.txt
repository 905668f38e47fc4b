find_package(EXPAT REQUIRED)
find_package(ZLIB REQUIRED)

adjoin_library(io source.cpp input.cpp lines.cpp xml.cpp output.cpp coordinates.cpp pdb.cpp xyz.cpp rows.cpp
               openmm_custom.cpp openmm_forces.cpp openmm_state.cpp openmm_system.cpp system_writer.cpp snapshots.cpp trajectory.cpp)
target_link_libraries(adjoin_io PRIVATE EXPAT::EXPAT ZLIB::ZLIB INTERFACE adjoin::molecular)
adjoin_link_from_host(adjoin_io adjoin::molecular)
