#include "terminal.hpp"

#include <utility>

#include <fcntl.h>
#include <unistd.h>

namespace cli {

Terminal::Terminal() : descriptor_{::open("/dev/tty", O_RDWR | O_CLOEXEC)} {}

Terminal::~Terminal() {
    take_back();
    if (exists()) {
        ::close(descriptor_);
    }
}

bool Terminal::is_input_and_output() {
    return ::isatty(STDIN_FILENO) != 0 && ::isatty(STDOUT_FILENO) != 0;
}

bool Terminal::lend_to(pid_t group) {
    const pid_t foreground = ::tcgetpgrp(descriptor_);
    lent_ =
        (foreground == ::getpgrp() || foreground == group) && ::tcsetpgrp(descriptor_, group) == 0;
    return lent_;
}

bool Terminal::take_back() {
    if (lent_) {
        ::tcsetpgrp(descriptor_, ::getpgrp());
    }
    return std::exchange(lent_, false);
}

} // namespace cli
