# adjoin_compile_kernels(<target>)
#
# Has the target's .cpp files compiled as the backend needs for kernels. Call it where the target is made, once it has
# its sources. It changes something only where kernels are a CMake language of their own, as under standalone CUDA.
function(adjoin_compile_kernels target)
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
