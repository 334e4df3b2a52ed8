#include "programs/program.hpp"

#include <array>
#include <csignal>
#include <cstdlib>

#include <fcntl.h>
#include <unistd.h>

namespace programs {

/// An interactive shell on a terminal of its own.
class CommandTerminal : public WithCommand {
protected:
    ~CommandTerminal() override { ::close(keyboard_); }

    void type(const std::string& text) const {
        ASSERT_EQ(::write(keyboard_, text.data(), text.size()), static_cast<long>(text.size()));
    }

    /// Reads on to `text`. Tests let the shell compute it, so that it is not the echo of a command.
    testing::AssertionResult shows(const std::string& text) {
        const bool seen = eventually([&] {
            std::array<char, 4096> buffer{};
            if (const long count = ::read(keyboard_, buffer.data(), buffer.size()); count > 0) {
                screen_.append(buffer.data(), static_cast<std::size_t>(count));
            }
            return has(screen_, text);
        });
        if (seen) {
            screen_.erase(0, screen_.find(text) + text.size());
        }
        return testing::AssertionResult{seen} << "the screen has: " << screen_;
    }

private:
    [[nodiscard]] int become_shell() const {
        ::unlockpt(keyboard_);
        ::setsid();
        const int terminal = ::open(::ptsname(keyboard_), O_RDWR);
        for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
            ::dup2(terminal, standard);
        }
        ::execlp("env", "env", "--default-signal", ("REDIS_URL=" + redis.url()).c_str(),
                 (std::string{"R="} + binary).c_str(), "HISTFILE=", "bash", "--norc", "--noediting",
                 "-i", nullptr);
        return 127;
    }

    int keyboard_ = ::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    Process shell_{[this] { return become_shell(); }};
    std::string screen_;
};

TEST_F(CommandTerminal, AJobReadsItAndAScriptGetsItBack) {
    type(R"(sh -c '"$R" run k -- sh -c "read a; echo job:\$a"; read b; echo script:$b')"
         "\none\ntwo\n");
    EXPECT_TRUE(shows("job:one"));
    EXPECT_TRUE(shows("script:two"));
}

TEST_F(CommandTerminal, InAPipelineWhicheverStageReadsItCan) {
    type(R"("$R" run k -- sh -c 'read a; echo job:$a' | cat)"
         "\none\n");
    EXPECT_TRUE(shows("job:one"));
    type(R"("$R" run k -- yes | sh -c 'read y; read b </dev/tty; echo pager:$b')"
         "\ntwo\n");
    EXPECT_TRUE(shows("pager:two"));
}

TEST_F(CommandTerminal, CtrlCEndsTheJobAndTheScriptAroundIt) {
    type(R"(bash -c 'while :; do "$R" run k -- sh -c "echo \$((6*7)); exec sleep 100"; done')"
         "\n");
    ASSERT_TRUE(shows("42"));
    type("\x03"
         "echo status:$?\n");
    EXPECT_TRUE(shows("status:130"));
    EXPECT_FALSE(held());
}

TEST_F(CommandTerminal, CtrlZSuspendsTheJobAndFgResumesIt) {
    type(R"("$R" run k -- sh -c 'echo $((6*7)); read a; echo job:$a')"
         "\n");
    ASSERT_TRUE(shows("42"));
    type("\x1a");
    ASSERT_TRUE(shows("Stopped"));
    type("fg\none\n");
    EXPECT_TRUE(shows("job:one"));
    type("echo status:$?\n");
    EXPECT_TRUE(shows("status:0"));
}

TEST_F(CommandTerminal, AWaitSaysWhoHoldsTheLockAndCtrlCEndsIt) {
    redis({"SET", "k", "host7:99"});
    type("\"$R\" run k -- true\n");
    ASSERT_TRUE(shows(R"(waiting: held by "host7:99")"));
    type("\x03"
         "echo status:$?\n");
    EXPECT_TRUE(shows("status:130"));
    EXPECT_EQ(keys("*"), 1);
}

} // namespace programs
