# Every installed file finds the others by a relative path, so the tree can be moved.
include(CMakePackageConfigHelpers)

set(package_directory ${CMAKE_INSTALL_DATADIR}/cmake/redlock)
install(DIRECTORY include/redlock TYPE INCLUDE)
install(TARGETS redlock EXPORT redlockTargets)
install(EXPORT redlockTargets NAMESPACE redlock:: DESTINATION ${package_directory})

# A program written against one release works with every later one.
write_basic_package_version_file(redlockConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
configure_file(cmake/redlockConfig.cmake.in redlockConfig.cmake @ONLY)
install(FILES cmake/redlockHiredis.cmake cmake/redlockCompiled.cmake cmake/redlock.cpp
  ${PROJECT_BINARY_DIR}/redlockConfig.cmake
  ${PROJECT_BINARY_DIR}/redlockConfigVersion.cmake DESTINATION ${package_directory})

file(RELATIVE_PATH include_from_pkgconfig
  ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(system_libraries -pthread)
if(WIN32)
  string(APPEND system_libraries " -lws2_32 -lbcrypt")
endif()
foreach(name IN ITEMS redlock redlock-base redlock-compiled)
  configure_file(cmake/${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)
endforeach()
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/redlock)
