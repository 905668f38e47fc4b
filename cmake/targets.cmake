# The include tree, and the settings of the project's own targets.

# Each layer's folder is linked in under adjoin/, so that no generic name lands on a user's include path.
set(adjoin_layers core backends ad kernels io fit)
set(adjoin_include_dir ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${adjoin_include_dir}/adjoin)
foreach(layer IN LISTS adjoin_layers)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${layer} ${adjoin_include_dir}/adjoin/${layer} SYMBOLIC)
endforeach()
configure_file(${PROJECT_SOURCE_DIR}/backends/machine/config.hpp.in ${adjoin_include_dir}/adjoin/config.hpp)

# The headers without the runtime. Files that launch no kernel use this, and so never meet the GPU's compiler.
add_library(adjoin_headers INTERFACE)
target_compile_features(adjoin_headers INTERFACE cxx_std_20)
if(NOT PROJECT_IS_TOP_LEVEL)
  set_target_properties(adjoin_headers PROPERTIES SYSTEM ON)  # Out of reach of the parent's warnings.
endif()
target_include_directories(adjoin_headers INTERFACE $<BUILD_INTERFACE:${adjoin_include_dir}>
                           $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

# Warnings, and flags that must not reach a consumer. Nothing here reads errno after a math function.
function(adjoin_own_target target)
  set(flags -Wall -Wextra -fno-math-errno)
  list(JOIN flags "," through_nvcc)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>"
                         "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${through_nvcc}>")
  if(ADJOIN_BACKEND_HIP)
    target_compile_options(${target} PRIVATE -Wno-unused-command-line-argument)
  endif()
endfunction()

# The same for the library and the program, which CI holds to no warnings at all.
function(adjoin_source_target target)
  adjoin_own_target(${target})
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${ADJOIN_WARNINGS_AS_ERRORS})
endfunction()

# A library that users link as adjoin::<name>.
function(adjoin_library name)
  add_library(adjoin_${name} ${ARGN})
  add_library(adjoin::${name} ALIAS adjoin_${name})
  set_target_properties(adjoin_${name} PROPERTIES EXPORT_NAME ${name} VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                        INSTALL_RPATH $ORIGIN)
  target_link_libraries(adjoin_${name} PUBLIC adjoin_headers PRIVATE fmt::fmt)
  adjoin_source_target(adjoin_${name})
  set_property(GLOBAL APPEND PROPERTY ADJOIN_LIBRARIES ${name})
endfunction()

# hipcc takes every file for one of kernels. It would compile it for a GPU too, and that of ROCm 5.2 crashes on a std::map.
function(adjoin_compile_for_host target)
  if(ADJOIN_BACKEND_HIP)
    target_compile_options(${target} PRIVATE "SHELL:-x c++")
  endif()
endfunction()

# Adds sources that only the host's compiler sees. That is faster, and nvcc cannot compile fmt 9.
function(adjoin_host_sources library part)
  add_library(adjoin_${part}_host OBJECT ${ARGN})
  target_link_libraries(adjoin_${part}_host PRIVATE adjoin_headers fmt::fmt)
  adjoin_source_target(adjoin_${part}_host)
  adjoin_compile_for_host(adjoin_${part}_host)
  target_sources(adjoin_${library} PRIVATE $<TARGET_OBJECTS:adjoin_${part}_host>)
endfunction()

# Lets a target call the library's compiled parts without being compiled as a file of kernels.
function(adjoin_link_from_host target)
  foreach(library IN LISTS ARGN)
    target_link_libraries(${target} PRIVATE $<LINK_ONLY:${library}>)
  endforeach()
  target_link_libraries(${target} PRIVATE adjoin_headers)
  adjoin_compile_for_host(${target})
endfunction()
