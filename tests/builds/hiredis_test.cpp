// Which hiredis a build gets, on a machine where the system has one too.

#include "builds/build.hpp"

namespace builds {

/// The project builds hiredis from its source.
class OwnHiredis : public Build {
protected:
    [[nodiscard]] Words with_source(const std::string& list) const {
        return steps(list) + Words{"-DHIREDIS_SOURCE=" + given("HIREDIS_SOURCE")};
    }

    const Words no_system_copy{"-DCMAKE_IGNORE_PREFIX_PATH=/usr/local;/usr;/",
                               "-DCMAKE_IGNORE_PATH=/usr/local/include;/usr/include"};
};

TEST_F(OwnHiredis, IsUsedByTheInstalledLibrary) {
    install();
    build_and_run(with_source("add_hiredis;find_redlock"), {source_version()});
}

TEST_F(OwnHiredis, IsUsedEvenIfItIsAddedLastAndConfiguringAgainRebuildsNothing) {
    build_and_run(with_source("add_redlock;fetch_hiredis") + Words{"-DLINK=redlock::compiled"},
                  {source_version()});
    const auto built = fs::last_write_time(app + "/build/app");
    build_and_run({});
    EXPECT_TRUE(fs::last_write_time(app + "/build/app") == built);
}

TEST_F(OwnHiredis, NeedsNoSystemCopy) {
    EXPECT_TRUE(configure(with_source("add_redlock") + no_system_copy).ends(1, {"needs hiredis"}));
    build_and_run(with_source("add_redlock;add_hiredis"), {source_version()});
}

TEST_F(OwnHiredis, TheTargetBringsTheLibrariesThatWindowsNeeds) {
    ASSERT_TRUE(configure(with_source("add_hiredis;add_redlock") +
                          Words{"-DCMAKE_SYSTEM_NAME=Windows", "-DBUILD_SHARED_LIBS=OFF",
                                "-DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc-posix",
                                "-DCMAKE_CXX_COMPILER=x86_64-w64-mingw32-g++-posix"})
                    .ends(0));
    EXPECT_TRUE(cmake({"--build", app + "/build"}));
    EXPECT_TRUE(fs::exists(app + "/build/app.exe"));
}

/// hiredis has been built from its source, and installed where CMake does not look.
class OtherHiredis : public Build {
protected:
    const std::string other = given("HIREDIS_INSTALLED");
};

TEST_F(OtherHiredis, IsUsedIfAnyDirectoryOfTheProjectFindsItsPackage) {
    build_and_run(steps("add_redlock;find_hiredis_in_sibling") + Words{"-DHIREDIS_PREFIX=" + other},
                  {source_version()});
}

TEST_F(OtherHiredis, IsUsedIfHiredisDirNamesIt) {
    install();
    build_and_run(steps("find_redlock") + Words{"-Dhiredis_DIR=" + other + "/lib/cmake/hiredis"},
                  {source_version()});
}

TEST_F(OtherHiredis, BringsItsHeadersIfOnlyItsLibraryIsNamedAfterAFirstConfiguration) {
    ASSERT_TRUE(configure(steps("add_redlock")).ends(0));
    build_and_run({"-DHIREDIS_LIBRARY=" + other + "/lib/libhiredis.a"}, {source_version()});
}

TEST_F(OtherHiredis, HalfOfItIsNotCompletedWithTheSystemsCopy) {
    for (const std::string half : {"include", "lib"}) {
        fs::create_directories(scratch / half + "/only");
        fs::copy(other + '/' + half, scratch / half + "/only/" + half, fs::copy_options::recursive);
    }
    EXPECT_TRUE(
        configure(steps("add_redlock") + Words{"-DCMAKE_PREFIX_PATH=" + scratch / "include/only"})
            .ends(1, {"needs hiredis", "HIREDIS_LIBRARY"}));
    EXPECT_TRUE(configure({"-DHIREDIS_LIBRARY=" + scratch / "lib/only/lib/libhiredis.a"})
                    .ends(1, {"needs hiredis", "HIREDIS_INCLUDE_DIR"}));
}

// The system's copy must be of the other major version.
#if HIREDIS_MAJOR == 0
TEST_F(OtherHiredis, PairedByHandWithTheSystemsCopyIsRefusedAndDoesNotCrash) {
    const auto compiled_with = [&](const std::string& flags) {
        EXPECT_TRUE(shell(R"($CXX -std=c++20 -I"$OURS/include" *.cpp )" + flags,
                          {"OURS=" + source, "OTHER=" + other})
                        .ends(0));
        return Program{{app + "/a.out", std::to_string(redis.port())}};
    };
    const std::string refusal = ": redlock: this program was compiled with the headers of";
    EXPECT_TRUE(compiled_with(R"("$OTHER/lib/libhiredis.a")").ends(1, {"context" + refusal}));
    EXPECT_TRUE(compiled_with(R"(-DWITH_CLIENT -I"$OTHER/include" -lhiredis)")
                    .ends(1, {"context" + refusal, "client" + refusal}));
}
#endif

/// Neither the CMake package nor the pkg-config file of hiredis 1.0.2 leads to <hiredis/hiredis.h>.
class Hiredis102 : public Build {
protected:
    const std::string other = given("HIREDIS_1_0_2");
};

TEST_F(Hiredis102, WorksThroughItsCMakePackage) {
    build_and_run(steps("find_hiredis;add_redlock") + Words{"-DHIREDIS_PREFIX=" + other},
                  {"hiredis 1.0,"});
}

TEST_F(Hiredis102, WorksThroughPkgConfig) {
    install();
    ASSERT_TRUE(shell(R"(PKG_CONFIG_PATH=$PKG_CONFIG_PATH:$OTHER/lib/pkgconfig
                         $CXX -DONLY_REDLOCK *.cpp $(pkg-config --cflags --libs redlock) \
                             -Wl,-rpath,"$OTHER/lib")",
                      {"OTHER=" + other})
                    .ends(0));
    run(app + "/a.out", {"hiredis 1.0,"});
}

} // namespace builds
