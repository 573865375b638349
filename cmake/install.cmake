# What `make install` installs, and the Debian package of the same files.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/floeberg)
set_target_properties(floeberg_shared PROPERTIES EXPORT_NAME floeberg)
set_target_properties(floeberg_archive_shared PROPERTIES EXPORT_NAME archive INSTALL_RPATH $ORIGIN)
install(TARGETS floeberg_shared floeberg_archive_shared EXPORT floeberg
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS floeberg floeberg_static floeberg_archive_static)
install(DIRECTORY include/floeberg TYPE INCLUDE)
install(DIRECTORY ${CMAKE_BINARY_DIR}/share/ TYPE DATA OPTIONAL)
install(DIRECTORY docs TYPE DOC)
install(FILES CONTRIBUTING.md LICENSE README.md TYPE DOC)

install(EXPORT floeberg NAMESPACE floeberg:: FILE floeberg-config.cmake DESTINATION ${cmake_folder})
# Every later release runs the programs of an earlier one.
write_basic_package_version_file(floeberg-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_BINARY_DIR}/floeberg-config-version.cmake DESTINATION ${cmake_folder})

# Paths start from the file's own place, so that the installed tree may be moved.
function(install_pkg_config name description requires private_requires private_libraries)
  file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  file(CONFIGURE OUTPUT ${name}.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${libdir}/@headers@

Name: @name@
Description: @description@
Version: @PROJECT_VERSION@
Requires: @requires@
Requires.private: @private_requires@
Cflags: -I${includedir}
Libs: -L${libdir} -l@name@
Libs.private: @private_libraries@
]])
  install(FILES ${CMAKE_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
list(JOIN required_packages ", " package_words)
string(REPLACE ">=" " >= " package_words "${package_words}")
install_pkg_config(floeberg "${PROJECT_DESCRIPTION}" "" "${package_words}" "-lroaring -pthread")
install_pkg_config(floeberg-archive "Reads tar, zip and 7z archives for floeberg" floeberg "${archive_package}" "")

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The floeberg developers" CACHE STRING "The Debian package's maintainer")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The command, the C libraries and their headers.")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY >=)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, fuse3")
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
