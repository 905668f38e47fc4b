find_package(CLI11 2 REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)

add_executable(adjoin_app main.cpp failure.cpp eval.cpp report.cpp fit.cpp fit_input.cpp fit_output.cpp fit_report.cpp
               run.cpp start.cpp launcher.cpp signals.cpp globals.cpp info.cpp)
set_target_properties(adjoin_app PROPERTIES OUTPUT_NAME adjoin INSTALL_RPATH_USE_LINK_PATH ON INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
target_link_libraries(adjoin_app PRIVATE CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
adjoin_link_from_host(adjoin_app adjoin_fit adjoin::io)
adjoin_source_target(adjoin_app)
target_compile_definitions(adjoin_app PRIVATE ADJOIN_APP_HAS_MPI=$<BOOL:${ADJOIN_BUILD_MPI}>)
if(ADJOIN_BUILD_MPI)
  adjoin_link_from_host(adjoin_app adjoin::mpi)
endif()

# The bundled system lies at the same place relative to the program, here and when installed.
file(RELATIVE_PATH data_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/adjoin)
target_compile_definitions(adjoin_app PRIVATE ADJOIN_DATA_FROM_BIN="${data_from_bin}" ADJOIN_INSTALLED_PROGRAM="${CMAKE_INSTALL_FULL_BINDIR}/adjoin")
file(COPY ${PROJECT_SOURCE_DIR}/data/ DESTINATION ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${data_from_bin})
