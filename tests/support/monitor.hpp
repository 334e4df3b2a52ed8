#pragma once

#include "support/redis.hpp"

#include <string>

namespace support {

/// Sees the requests that a server receives. Commands run by scripts are not requests.
class Monitor {
public:
    explicit Monitor(const Redis& server);

    /// The requests since the last call that contain `text`, each as MONITOR shows it from the
    /// command's name on: `"SET" "key" ...`.
    Words take(const std::string& text = {});

private:
    const Redis& server_;
    Context context_;
};

} // namespace support
