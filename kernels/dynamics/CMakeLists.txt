adjoin_host_sources(molecular dynamics schemes.cpp)
