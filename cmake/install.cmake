# Every installed file finds the others by a relative path, so the tree can be moved.
include(CMakePackageConfigHelpers)

set(package_directory ${CMAKE_INSTALL_DATADIR}/cmake/redlock)
install(DIRECTORY include/redlock TYPE INCLUDE)
install(TARGETS redlock EXPORT redlockTargets)
install(EXPORT redlockTargets NAMESPACE redlock:: DESTINATION ${package_directory})

# A program written against one release works with every later one.
write_basic_package_version_file(redlockConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES cmake/redlockConfig.cmake cmake/redlockDependencies.cmake
  ${PROJECT_BINARY_DIR}/redlockConfigVersion.cmake DESTINATION ${package_directory})

file(RELATIVE_PATH include_from_pkgconfig
  ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/redlock.pc.in redlock.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/redlock.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/redlock)
