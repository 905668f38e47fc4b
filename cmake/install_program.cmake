# Installs the program and its bundled system.
#
# The Kokkos that the scripts fetch lies in the checkout, and may borrow a C library and a dynamic linker there. An
# installation must outlive the checkout, so it takes copies, and `adjoin` is a script that starts the program on them.
install(DIRECTORY data/ DESTINATION ${CMAKE_INSTALL_DATADIR}/adjoin)

if(NOT ADJOIN_DETAIL_FETCHED_LIBRARIES)
  install(TARGETS adjoin_app)
  return()
endif()

set(private_dir ${CMAKE_INSTALL_LIBDIR}/adjoin)
foreach(folder IN LISTS ADJOIN_DETAIL_FETCHED_LIBRARIES)
  file(GLOB libraries ${folder}/lib*.so.*)
  install(FILES ${libraries} DESTINATION ${private_dir})
endforeach()
install(DIRECTORY ${ADJOIN_DETAIL_FETCHED_LICENCES} DESTINATION ${CMAKE_INSTALL_DOCDIR}/bundled FILES_MATCHING PATTERN copyright)

if(NOT ADJOIN_DETAIL_FETCHED_LINKER)
  set_property(TARGET adjoin_app APPEND PROPERTY INSTALL_RPATH $ORIGIN/../${private_dir})
  install(TARGETS adjoin_app)
  return()
endif()

# The program looks for its data beside the running executable, which is then the dynamic linker.
install(PROGRAMS ${ADJOIN_DETAIL_FETCHED_LINKER} TYPE BIN RENAME adjoin-linker)
install(TARGETS adjoin_app DESTINATION ${private_dir})
file(RELATIVE_PATH libraries_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(CONFIGURE OUTPUT launcher/adjoin @ONLY CONTENT [[#!/bin/sh
# Starts the program on the C library that it was linked with.
bin=$(dirname "$(readlink -f "$0")")
libraries=$bin/@libraries_from_bin@
exec "$bin/adjoin-linker" --inhibit-rpath '' --library-path "$libraries/adjoin:$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" \
  "$libraries/adjoin/adjoin" "$@"
]])
install(PROGRAMS ${PROJECT_BINARY_DIR}/launcher/adjoin TYPE BIN)
