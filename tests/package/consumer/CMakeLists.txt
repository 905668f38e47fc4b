# A separate project that differentiates its own kernel, in a program and in a plugin. WAY says how it gets Adjoin.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX ${MORE_LANGUAGES})
enable_testing()

if(WAY STREQUAL find_package)
  find_package(adjoin 0.1 REQUIRED)
elseif(WAY STREQUAL add_subdirectory)
  if(Kokkos_DIR)
    block()  # As in another directory, it leaves no variables.
      find_package(Kokkos REQUIRED)
    endblock()
  endif()
  add_subdirectory(${ADJOIN_SOURCE} adjoin)
else()
  include(FetchContent)
  FetchContent_Declare(adjoin GIT_REPOSITORY file://${ADJOIN_SOURCE} GIT_TAG main)
  FetchContent_MakeAvailable(adjoin)
endif()

add_library(plugin MODULE plugin.cpp)
target_link_libraries(plugin PRIVATE adjoin::adjoin)
adjoin_compile_kernels(plugin)

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE adjoin::adjoin ${CMAKE_DL_LIBS})
adjoin_compile_kernels(consumer)
add_test(NAME consumer COMMAND consumer $<TARGET_FILE:plugin>)

if(TARGET adjoin::molecular)
  add_executable(force_field ${ADJOIN_SOURCE}/examples/molecular/force_field.cpp)
  target_link_libraries(force_field PRIVATE adjoin::molecular)
  add_test(NAME force_field COMMAND force_field)
endif()
