// What a project may choose: its standard, and what it installs.

#include "builds/build.hpp"

namespace builds {

using Choices = Build;

TEST_F(Choices, MesonKeepsItsNewerStandardWithThePackageThatNamesNone) {
    install();
    ASSERT_TRUE(shell("meson setup build; ninja -C build -j1").ends(0));
    run(app + "/build/app", {"C++23"});
    EXPECT_TRUE(shell("pkg-config --cflags redlock").ends(0, {"-std=c++20"}));
    EXPECT_TRUE(shell(R"sh(test -f "$(pkg-config --variable=source redlock-base)")sh").ends(0));
}

TEST_F(Choices, AParentInstallsNoneOfTheLibraryIfItSaysSo) {
    build_and_run(steps("add_redlock") + Words{"-DREDLOCK_INSTALL=OFF"});
    ASSERT_TRUE(cmake({"--install", app + "/build", "--prefix", prefix}));
    Words installed;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator{prefix}) {
        installed.push_back(fs::relative(entry.path(), prefix));
    }
    EXPECT_EQ(installed, (Words{"bin", "bin/app"}));

    ASSERT_TRUE(configure({"-UREDLOCK_INSTALL"}).ends(0));
    ASSERT_TRUE(cmake({"--install", app + "/build", "--prefix", prefix}));
    EXPECT_TRUE(fs::exists(prefix + "/include/redlock/mutex.hpp"));
}

TEST_F(Choices, APackageThatWasInstalledWithoutTlsSaysSo) {
    install({"-DREDLOCK_TLS=OFF"});
    EXPECT_TRUE(configure(steps("find_redlock")).ends(0));
    EXPECT_TRUE(configure({"-DCOMPONENTS=tls"}).ends(1, {"without TLS"}));
}

} // namespace builds
