#pragma once

#include "programs/program.hpp"

#include <filesystem>
#include <string>
#include <utility>

namespace programs {

namespace fs = std::filesystem;

/// Builds a copy of a user's project, outside the tree, against a copy of what a release consists
/// of.
class Consumer : public testing::Test {
protected:
    /// The project's program takes a server's port, and prints `success` if all went well.
    Consumer(const std::string& project, Words success) : success_{std::move(success)} {
        fs::copy(REDLOCK_SOURCE "/" + project, app, fs::copy_options::recursive);
        fs::create_directory(source);
        for (const std::string name : {"CMakeLists.txt", "LICENSE", "cmake", "include"}) {
            fs::copy(REDLOCK_SOURCE "/" + name, source + '/' + name, fs::copy_options::recursive);
        }
    }

    static testing::AssertionResult cmake(const Words& words) {
        return Program{Words{REDLOCK_CMAKE} + words}.ends(0);
    }

    /// Installs, moves the result to `prefix`, and removes the source.
    void install(const Words& options = {}) const {
        ASSERT_TRUE(cmake(Words{"-S", source, "-B", source + "/build", "-DREDLOCK_BUILD_TESTS=OFF",
                                "-DREDLOCK_BUILD_EXAMPLES=OFF"} +
                          options));
        ASSERT_TRUE(cmake({"--install", source + "/build", "--prefix", scratch / "first"}));
        fs::rename(scratch / "first", prefix);
        fs::remove_all(source);
    }

    [[nodiscard]] Program configure(const Words& options) const {
        return Program{Words{REDLOCK_CMAKE, "-S", app, "-B", app + "/build",
                             "-DCMAKE_CXX_COMPILER=" REDLOCK_COMPILER} +
                       options};
    }

    void build_and_run(const Words& options, const Words& also_printed = {}) const {
        ASSERT_TRUE(configure(options).ends(0));
        ASSERT_TRUE(cmake({"--build", app + "/build"}));
        run(app + "/build/app", also_printed);
    }

    void run(const std::string& program, const Words& also_printed = {}) const {
        EXPECT_TRUE(
            (Program{{program, std::to_string(redis.port())}}.ends(0, success_ + also_printed)));
    }

    Redis redis;
    Scratch scratch;
    std::string source = scratch / "the source";
    std::string prefix = scratch / "moved";
    std::string app = scratch / "app";

private:
    Words success_;
};

} // namespace programs
