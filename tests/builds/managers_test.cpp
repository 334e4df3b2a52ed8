// The Conan recipe and the vcpkg port. Both run with no network: their dependencies come from the
// recipes and ports beside this file, which build hiredis's source and use the system's OpenSSL.

#include "builds/build.hpp"

namespace builds {

using Managers = Build;

TEST_F(Managers, ConansTestPackageTakesALockWithAndWithoutTls) {
    const auto conan = [&](const Words& words) {
        return Program{Words{"env", "CONAN_HOME=" + scratch / "conan",
                             "REDLOCK_TEST_URL=" + redis.url(), given("CONAN")} +
                       words};
    };
    const auto create = [&](const std::string& recipe, const Words& options = {}) {
        return conan(Words{"create", recipe, "--no-remote", "-c", "tools.build:jobs=1", "-s",
                           "build_type=Debug", "-s", "compiler.cppstd=20"} +
                     options);
    };
    ASSERT_TRUE(conan({"profile", "detect"}).ends(0));
    ASSERT_TRUE(create(REDLOCK_SOURCE "/tests/builds/conan/hiredis").ends(0));

    const std::string recipe = source + "/cmake/conan";
    EXPECT_TRUE(create(recipe, {"-s", "compiler.cppstd=17"}).ends(6, {"C++ standard (20)"}));
    EXPECT_TRUE(create(recipe).ends(0, {"redlock/" REDLOCK_VERSION, "\nlocked\n"}));
    ASSERT_TRUE(create(REDLOCK_SOURCE "/tests/builds/conan/openssl").ends(0));
    EXPECT_TRUE(create(recipe, {"-o", "redlock/*:with_tls=True"}).ends(0, {"with TLS\nlocked\n"}));
    EXPECT_TRUE(has(redis({"INFO", "commandstats"}).text, "cmdstat_set"));
}

TEST_F(Managers, VcpkgsPortTakesALockAndHasTlsOnlyAsAFeature) {
    const std::string vcpkg = given("VCPKG");
    const std::string root = vcpkg + "/share/vcpkg";
    const std::string installed = scratch / "installed";
    const auto add = [&](const std::string& port) {
        return Program{{"env", "VCPKG_FORCE_SYSTEM_BINARIES=1", "VCPKG_DISABLE_METRICS=1",
                        "VCPKG_MAX_CONCURRENCY=1", "VCPKG_KEEP_ENV_VARS=HIREDIS_SOURCE",
                        vcpkg + "/bin/vcpkg", "install", port, "--recurse", "--no-downloads",
                        "--binarysource=clear", "--enforce-port-checks", "--vcpkg-root=" + root,
                        "--overlay-ports=" + source + "/cmake/vcpkg",
                        "--overlay-ports=" REDLOCK_SOURCE "/tests/builds/vcpkg",
                        "--x-install-root=" + installed,
                        "--downloads-root=" + scratch / "downloads",
                        "--x-buildtrees-root=" + scratch / "trees",
                        "--x-packages-root=" + scratch / "packages"}};
    };
    const Words options{"-DSTEPS=find_redlock",
                        "-DCOMPONENTS=tls",
                        "-DCMAKE_BUILD_TYPE=Debug",
                        "-DLINK=redlock::compiled;redlock::tls",
                        "-DCMAKE_TOOLCHAIN_FILE=" + root + "/scripts/buildsystems/vcpkg.cmake",
                        "-DVCPKG_INSTALLED_DIR=" + installed};

    ASSERT_TRUE(add("redlock").ends(0, {"-> " REDLOCK_VERSION}));
    EXPECT_TRUE(configure(options).ends(1, {"without TLS"}));
    ASSERT_TRUE(add("redlock[tls]").ends(0));
    build_and_run(options, {source_version()});
    EXPECT_TRUE(has(read_file(app + "/build/CMakeFiles/app.dir/link.txt"), "libhiredisd.a"));
    EXPECT_TRUE(shell(R"sh(test -f "$(pkg-config --variable=source redlock-compiled)")sh",
                      {"PKG_CONFIG_PATH=" + installed + "/x64-linux/lib/pkgconfig"})
                    .ends(0));
}

} // namespace builds
