# `cmake --install` and `cpack`. Every installed file finds the others by a relative path, so the
# tree can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(kiln PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
set_target_properties(kiln_shared PROPERTIES EXPORT_NAME kiln INSTALL_RPATH_USE_LINK_PATH ON)
set_target_properties(kiln_static PROPERTIES EXPORT_NAME static)
install(TARGETS kiln)
install(TARGETS kiln_shared kiln_static EXPORT kiln INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/kiln TYPE INCLUDE)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md TYPE DOC)

# find_package(kiln)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/kiln)
install(EXPORT kiln NAMESPACE kiln:: FILE kiln-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(kiln-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/kiln-config-version.cmake DESTINATION ${package_folder})

# pkg-config
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN KILN_LIBRARIES " " private_libraries)
configure_file(cmake/kiln.pc.in kiln.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/kiln.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The .deb depends on what its binaries link, and recommends or suggests what they open on demand.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The kiln developers")
set(CPACK_PACKAGE_DESCRIPTION "kiln compiles tensor programs just in time, caches what it compiled,
and launches it on devices. This package has the library, its headers and the command.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libopenblas0-serial | liblapack.so.3")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libcurl4, libhiredis-dev, libsodium23, openmpi-bin | mpich")
include(CPack)
