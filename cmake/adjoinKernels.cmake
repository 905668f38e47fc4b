# How files with kernels are compiled, in this project and in its users'.

option(ADJOIN_GENERATE_ADJOINTS "Generate adjoints at build time, where clang and LLVM are found" ON)
option(ADJOIN_REQUIRE_GENERATED_ADJOINTS "Fail the build if the adjoint of a kernel is left to the tape" OFF)

# The versions of clang and LLVM that the generator works with, in the order in which they are looked for.
set(adjoin_llvm_versions 22 21 20 19)

# Changes something only where kernels are a CMake language of their own, as under standalone CUDA.
function(adjoin_detail_set_language target)
  get_property(language GLOBAL PROPERTY ADJOIN_KERNEL_LANGUAGE)
  if(language STREQUAL CXX)
    return()
  endif()
  if(NOT CMAKE_${language}_COMPILER_LOADED)
    message(FATAL_ERROR "This build of Adjoin compiles kernels as ${language}. Add that to the LANGUAGES of your project().")
  endif()
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.(cpp|cc|cxx)$")
  set_source_files_properties(${sources} TARGET_DIRECTORY ${target} PROPERTIES LANGUAGE ${language})
  get_property(architectures GLOBAL PROPERTY ADJOIN_ARCHITECTURES)
  set_target_properties(${target} PROPERTIES ${language}_ARCHITECTURES "${architectures}")
  if(CMAKE_VERSION VERSION_LESS 3.25.2)
    # Debian 12's CMake does not know that nvcc has C++20.
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:${language}>:-std=c++20>)
  else()
    set_target_properties(${target} PROPERTIES ${language}_STANDARD 20)
  endif()
endfunction()

# Makes `program` the generator, and has it read files with `clang` as the backend's compiler would see them.
function(adjoin_detail_use_generator program clang backend)
  get_property(architectures GLOBAL PROPERTY ADJOIN_ARCHITECTURES)
  if(backend STREQUAL cuda)
    find_package(CUDAToolkit QUIET)
    get_filename_component(toolkit "${CUDAToolkit_BIN_DIR}" DIRECTORY)
    list(GET architectures 0 oldest)
    # Of a toolkit newer than itself clang knows no version, and would then expect the launch calls of CUDA 9.
    set(command ${clang} -x cuda --cuda-device-only --cuda-gpu-arch=sm_${oldest} --cuda-path=${toolkit} -nocudalib
                -Xclang -target-sdk-version=12.8 -idirafter ${toolkit}/include/cccl)
  elseif(backend STREQUAL hip)
    # HIP's compiler is a clang, and the one that knows its headers.
    get_property(language GLOBAL PROPERTY ADJOIN_KERNEL_LANGUAGE)
    list(GET architectures 0 oldest)
    set(command ${CMAKE_${language}_COMPILER} -x hip --cuda-device-only --offload-arch=${oldest} --no-gpu-bundle-output)
  else()
    set(command ${clang} -x c++)
  endif()
  # CMake leaves off a command line the folders that the compiler searches by itself.
  foreach(folder IN LISTS CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
    list(APPEND command -idirafter ${folder})
  endforeach()
  list(JOIN command "\" \"" words)
  set_property(GLOBAL PROPERTY ADJOIN_DETAIL_LAUNCHER "\"${program}\" \"${words}\" -std=c++20 --")
endfunction()

# The generator goes in front of the whole command that compiles a file, other launchers included. So it sees that
# file's very flags, and runs exactly when the compiler does.
function(adjoin_detail_generate_adjoints target)
  get_target_property(type ${target} TYPE)
  get_target_property(is_imported ${target} IMPORTED)
  get_property(launcher GLOBAL PROPERTY ADJOIN_DETAIL_LAUNCHER)
  if(NOT ADJOIN_GENERATE_ADJOINTS OR type STREQUAL INTERFACE_LIBRARY OR is_imported)
    return()
  endif()
  if(NOT launcher OR NOT CMAKE_GENERATOR MATCHES "Ninja|Makefiles")
    if(ADJOIN_REQUIRE_GENERATED_ADJOINTS)
      message(FATAL_ERROR "ADJOIN_REQUIRE_GENERATED_ADJOINTS is on, but ${target} cannot have generated adjoints. They need "
                          "clang and LLVM, both now and when Adjoin was built, and a build with Ninja or Make.")
    endif()
    return()
  endif()
  get_property(others TARGET ${target} PROPERTY RULE_LAUNCH_COMPILE)
  if(others MATCHES adjoin-derive)
    return()
  endif()
  set_property(TARGET ${target} PROPERTY RULE_LAUNCH_COMPILE "${launcher} ${others}")
  # As a definition, a change of the options makes Make compile again too.
  set(mode $<IF:$<BOOL:${ADJOIN_REQUIRE_GENERATED_ADJOINTS}>,2,1>)
  target_compile_definitions(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX,CUDA,HIP>:ADJOIN_DETAIL_GENERATE=${mode}>)
  if(TARGET adjoin_derive)
    add_dependencies(${target} adjoin_derive)
  endif()
endfunction()

# adjoin_compile_kernels(<target>)
#
# Has the target's .cpp files compiled as the backend needs for kernels, and has their adjoints generated. Call it where
# the target is made, once it has its sources.
function(adjoin_compile_kernels target)
  get_target_property(original ${target} ALIASED_TARGET)
  if(original)
    set(target ${original})
  endif()
  adjoin_detail_set_language(${target})
  adjoin_detail_generate_adjoints(${target})
endfunction()
