#pragma once

#include <sys/types.h>

namespace cli {

/// The controlling terminal, if there is one. A job has a process group of its own, so that it can
/// be ended whole; to read the terminal, that group must be lent it.
class Terminal {
public:
    Terminal();
    Terminal(const Terminal&) = delete;
    Terminal& operator=(const Terminal&) = delete;
    ~Terminal();

    [[nodiscard]] bool exists() const { return descriptor_ >= 0; }

    /// Whether both input and output are the terminal. Otherwise another stage of a pipeline, such
    /// as a pager, may be reading it.
    [[nodiscard]] static bool is_input_and_output();

    /// False if it is not ours to lend: we are in the background.
    bool lend_to(pid_t group);

    /// False if it was not lent.
    bool take_back();

private:
    int descriptor_;
    bool lent_ = false;
};

} // namespace cli
