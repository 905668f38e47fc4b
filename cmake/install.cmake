# Installs the libraries, their headers and the package files for find_package(adjoin).
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/adjoin)
get_property(libraries GLOBAL PROPERTY ADJOIN_LIBRARIES)
install(TARGETS ${libraries} adjoin_headers adjoin_runtime EXPORT adjoinTargets)
install(EXPORT adjoinTargets NAMESPACE adjoin:: DESTINATION ${package_dir})

install(DIRECTORY ${adjoin_layers} include/adjoin/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/adjoin FILES_MATCHING PATTERN *.hpp)
install(FILES ${adjoin_include_dir}/adjoin/config.hpp DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/adjoin)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})

configure_package_config_file(cmake/adjoinConfig.cmake.in adjoinConfig.cmake INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(adjoinConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/adjoinConfig.cmake ${PROJECT_BINARY_DIR}/adjoinConfigVersion.cmake
              cmake/adjoinKernels.cmake cmake/adjoinFft.cmake DESTINATION ${package_dir})
