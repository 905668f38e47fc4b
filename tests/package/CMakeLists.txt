cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

find_package(adjoin 0.1 REQUIRED)

add_executable(consumer ${CMAKE_CURRENT_SOURCE_DIR}/../../examples/springs.cpp)
target_link_libraries(consumer PRIVATE adjoin::adjoin)
adjoin_compile_kernels(consumer)
