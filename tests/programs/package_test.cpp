#include "programs/consumer.hpp"

#include <filesystem>

namespace programs {

class Package : public Consumer {
protected:
    Package() : Consumer{"tests/package", {"absent", "excluded"}} {}
};

TEST_F(Package, FindPackageWorksFromAMovedInstallWithTlsAndAHiddenSharedLibrary) {
    install();
    build_and_run({"-DWAY=find_package", "-DCMAKE_PREFIX_PATH=" + prefix, "-DWITH_TLS=ON",
                   "-DBUILD_SHARED_LIBS=ON", "-DCMAKE_CXX_VISIBILITY_PRESET=hidden"});
}

TEST_F(Package, FindPackageNamesWhatIsMissing) {
    install();
    const Words options{"-DWAY=find_package", "-DCMAKE_PREFIX_PATH=" + prefix};
    EXPECT_TRUE(configure(options + Words{"-DCMAKE_DISABLE_FIND_PACKAGE_OpenSSL=ON"}).ends(0));
    EXPECT_TRUE(configure({"-DWITH_TLS=ON"}).ends(1, {"needs OpenSSL"}));
    EXPECT_TRUE(configure({"-DHIREDIS_LIBRARY=OFF"}).ends(1, {"needs hiredis"}));
}

TEST_F(Package, FindPackageGivesTheCompiledModeToo) {
    install();
    build_and_run({"-DWAY=find_package", "-DCMAKE_PREFIX_PATH=" + prefix, "-DCOMPILED=ON",
                   "-DWITH_TLS=ON", "-DBUILD_SHARED_LIBS=ON",
                   "-DCMAKE_CXX_VISIBILITY_PRESET=hidden"});
}

TEST_F(Package, FetchContentWorksFromAGitUrlInCompiledMode) {
    const std::string commit = R"(cd "$0"; git init -b main; git add .
                                  git -c user.name=test -c user.email= commit --no-gpg-sign -m test)";
    ASSERT_TRUE((Program{{"sh", "-ec", commit, source}}.ends(0)));
    build_and_run({"-DWAY=FetchContent", "-DFROM=file://" + source, "-DCOMPILED=ON"});
}

TEST_F(Package, AddSubdirectoryWorksAndAGuardCannotBeTestedAsATemporary) {
    build_and_run({"-DWAY=add_subdirectory", "-DFROM=" + source});
    EXPECT_TRUE((Program{{REDLOCK_CMAKE, "--build", app + "/build", "--target", "misuse"}}.ends(
        2, {"deleted"})));
}

TEST_F(Package, PkgConfigWorksFromAMovedInstallWithCheckedContainers) {
    install();
    ASSERT_TRUE((Program{
        {"env", "PKG_CONFIG_PATH=" + prefix + "/share/pkgconfig", "sh", "-ec",
         R"(cd "$1"; "$0" -D_GLIBCXX_DEBUG *.cpp $(pkg-config --cflags --libs redlock))",
         REDLOCK_COMPILER,
         app}}.ends(0)));
    run(app + "/a.out");
}

TEST_F(Package, PkgConfigGivesTheCompiledModeWhichLinksOnlyWithItsSourceAndMixesWithTheOther) {
    install();
    const auto shell = [&](const std::string& script) {
        return Program{{"env", "PKG_CONFIG_PATH=" + prefix + "/share/pkgconfig", "sh", "-ec",
                        R"(cd "$1"; )" + script, REDLOCK_COMPILER, app}};
    };
    const std::string link = R"("$0" main.o other.o $(pkg-config --libs redlock-compiled) )";
    ASSERT_TRUE(shell(R"("$0" -c main.cpp $(pkg-config --variable=source redlock-compiled) \
                             $(pkg-config --cflags redlock-compiled)
                         "$0" -c other.cpp $(pkg-config --cflags redlock))")
                    .ends(0));
    EXPECT_TRUE(shell(link).ends(1, {"undefined reference"}));
    ASSERT_TRUE(shell(link + "redlock.o -lhiredis").ends(0));
    run(app + "/a.out");
}

TEST_F(Package, UnderAnOlderStandardEachHeaderStopsWithOneError) {
    for (const fs::directory_entry& header : fs::directory_iterator{source + "/include/redlock"}) {
        if (header.is_regular_file()) {
            Program compiler{{REDLOCK_COMPILER, "-std=c++17", "-I" + source + "/include",
                              "-fsyntax-only", "-include", header.path(), "-x", "c++",
                              "/dev/null"}};
            EXPECT_TRUE(compiler.ends(1, {"needs C++20"}));
            EXPECT_EQ(compiler.output().find("error: "), compiler.output().rfind("error: "))
                << compiler.output();
        }
    }
}

TEST_F(Package, OneCompilerCommandIsEnough) {
    ASSERT_TRUE((Program{{REDLOCK_COMPILER, "-std=c++20", "-I" + source + "/include",
                          app + "/main.cpp", app + "/other.cpp", "-lhiredis", "-o", app + "/a.out"}}
                     .ends(0)));
    run(app + "/a.out");
}

} // namespace programs
