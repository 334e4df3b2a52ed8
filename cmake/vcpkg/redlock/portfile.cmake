# An overlay port, which installs the repository that it is in.
get_filename_component(SOURCE_PATH "${CURRENT_PORT_DIR}/../../.." ABSOLUTE)
set(VCPKG_BUILD_TYPE release) # Nothing is compiled.

vcpkg_check_features(OUT_FEATURE_OPTIONS options FEATURES tls REDLOCK_TLS)
vcpkg_cmake_configure(SOURCE_PATH "${SOURCE_PATH}"
  OPTIONS ${options} -DREDLOCK_BUILD_TESTS=OFF -DREDLOCK_BUILD_EXAMPLES=OFF)
vcpkg_cmake_install()
vcpkg_cmake_config_fixup(CONFIG_PATH share/cmake/redlock)

# vcpkg wants pkg-config files that name a library under lib/. The source file of compiled mode, which
# they also name, has moved with the CMake package.
file(MAKE_DIRECTORY "${CURRENT_PACKAGES_DIR}/lib")
file(RENAME "${CURRENT_PACKAGES_DIR}/share/pkgconfig" "${CURRENT_PACKAGES_DIR}/lib/pkgconfig")
foreach(name IN ITEMS redlock-base redlock-compiled)
  vcpkg_replace_string("${CURRENT_PACKAGES_DIR}/lib/pkgconfig/${name}.pc"
    "/cmake/redlock/" "/../share/redlock/")
endforeach()
vcpkg_fixup_pkgconfig()

file(REMOVE_RECURSE "${CURRENT_PACKAGES_DIR}/share/doc")
file(INSTALL "${CURRENT_PORT_DIR}/usage" "${CURRENT_PORT_DIR}/vcpkg-cmake-wrapper.cmake"
  DESTINATION "${CURRENT_PACKAGES_DIR}/share/${PORT}")
vcpkg_install_copyright(FILE_LIST "${SOURCE_PATH}/LICENSE")
