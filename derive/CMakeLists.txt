# The generator runs on the machine that builds, so LLVM's own clang compiles it. The project's compiler may be a GPU's or
# a cross-compiler, and its flags are for the kernels.
list(TRANSFORM adjoin_llvm_versions PREPEND llvm-config- OUTPUT_VARIABLE names)
find_program(ADJOIN_LLVM_CONFIG NAMES ${names} llvm-config DOC "The llvm-config of the LLVM for the adjoint generator")
set(ADJOIN_DERIVE_PROGRAM "" CACHE FILEPATH "An adjoin-derive that was built from these sources, to use in place of building one")

if(ADJOIN_LLVM_CONFIG)
  foreach(fact IN ITEMS version bindir includedir libdir libs)
    execute_process(COMMAND ${ADJOIN_LLVM_CONFIG} --link-shared --${fact} OUTPUT_VARIABLE llvm_${fact} OUTPUT_STRIP_TRAILING_WHITESPACE
                    ERROR_QUIET)
  endforeach()
  string(REGEX MATCH "^[0-9]+" llvm_major "${llvm_version}")
endif()
set(clang ${llvm_bindir}/clang++)
if(NOT llvm_major IN_LIST adjoin_llvm_versions OR NOT EXISTS ${clang} OR NOT llvm_libs OR NOT EXISTS ${llvm_includedir}/llvm/IR/Module.h)
  list(JOIN adjoin_llvm_versions ", " versions)
  message(STATUS "Adjoin: no clang with LLVM's headers and shared library (${versions}) was found, so adjoints are left to the tape")
  return()
endif()
message(STATUS "Adjoin: adjoints are generated with LLVM ${llvm_version}")
set(adjoin_llvm_major ${llvm_major} PARENT_SCOPE)
set(adjoin_llvm_bindir ${llvm_bindir} PARENT_SCOPE)

set(program ${ADJOIN_DERIVE_PROGRAM})
if(NOT program)
  set(program ${PROJECT_BINARY_DIR}/bin/adjoin-derive)
  set(flags -std=c++20 -O0 -fno-rtti -Wall -Wextra -isystem ${llvm_includedir})
  if(ADJOIN_WARNINGS_AS_ERRORS)
    list(APPEND flags -Werror)
  endif()
  # Most of the time goes into LLVM's headers, so all the files are compiled as one.
  set(all ${CMAKE_CURRENT_BINARY_DIR}/all)
  set(files accumulation analyses command control_flow functions generate listing lower main memory probe replay simplify spelling
            transpose undo)
  list(TRANSFORM files REPLACE ".+" "#include \"${CMAKE_CURRENT_SOURCE_DIR}/\\0.cpp\"")
  list(JOIN files "\n" includes)
  file(CONFIGURE OUTPUT ${all}.cpp CONTENT "@includes@\n" @ONLY)
  add_custom_command(OUTPUT ${all}.o DEPENDS ${all}.cpp DEPFILE ${all}.d VERBATIM COMMENT "Building adjoin-derive"
                     COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${clang} ${flags} -MD -MF ${all}.d -o ${all}.o -c ${all}.cpp)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  add_custom_command(OUTPUT ${program} DEPENDS ${all}.o VERBATIM COMMENT "Linking adjoin-derive"
                     COMMAND ${clang} ${all}.o -L${llvm_libdir} ${llvm_libs} -Wl,-rpath,${llvm_libdir} -o ${program})
  add_custom_target(adjoin_derive ALL DEPENDS ${program})
endif()
set_property(GLOBAL PROPERTY ADJOIN_DETAIL_DERIVE ${program})
adjoin_detail_use_generator(${program} ${clang} ${ADJOIN_BACKEND})
