# Installs the libraries, their headers, the package files for find_package(adjoin) and the program, and sets up CPack.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/adjoin)
install(TARGETS adjoin_headers adjoin_runtime EXPORT adjoinTargets-adjoin)
get_property(components GLOBAL PROPERTY ADJOIN_LIBRARIES)
foreach(component IN LISTS components)
  install(TARGETS adjoin_${component} EXPORT adjoinTargets-${component})
  install(EXPORT adjoinTargets-${component} NAMESPACE adjoin:: DESTINATION ${package_dir})
endforeach()

install(DIRECTORY ${adjoin_layers} include/adjoin/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/adjoin FILES_MATCHING PATTERN *.hpp)
install(FILES ${adjoin_include_dir}/adjoin/config.hpp DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/adjoin)
install(FILES LICENSE README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN CMakeLists.txt EXCLUDE)

get_property(adjoin_derive GLOBAL PROPERTY ADJOIN_DETAIL_DERIVE)
if(adjoin_derive)
  install(PROGRAMS ${adjoin_derive} TYPE BIN)
  file(RELATIVE_PATH adjoin_derive_from_package ${CMAKE_INSTALL_FULL_LIBDIR}/cmake/adjoin ${CMAKE_INSTALL_FULL_BINDIR}/adjoin-derive)
endif()

configure_package_config_file(cmake/adjoinConfig.cmake.in adjoinConfig.cmake INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(adjoinConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/adjoinConfig.cmake ${PROJECT_BINARY_DIR}/adjoinConfigVersion.cmake
              cmake/adjoinCuda.cmake cmake/adjoinKernels.cmake cmake/adjoinFft.cmake DESTINATION ${package_dir})

if(ADJOIN_BUILD_APP)
  include(${CMAKE_CURRENT_LIST_DIR}/install_program.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_STRIP_FILES ON)
  set(name adjoin ${PROJECT_VERSION} ${ADJOIN_BACKEND} ${adjoin_architectures} ${adjoin_host_arch})
  list(JOIN name - CPACK_PACKAGE_FILE_NAME)
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES /build/ /[.]git/)
  include(CPack)
endif()
