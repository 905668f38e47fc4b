find_package(EXPAT REQUIRED)
find_package(ZLIB REQUIRED)

adjoin_library(io input.cpp xml.cpp openmm_state.cpp openmm_system.cpp rows.cpp)
target_link_libraries(adjoin_io PRIVATE EXPAT::EXPAT ZLIB::ZLIB INTERFACE adjoin::molecular)
adjoin_link_from_host(adjoin_io adjoin::molecular)
