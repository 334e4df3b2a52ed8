#pragma once

#include "torture/stage.hpp"

#include <cstdint>

namespace torture {

/// The body of worker `number`'s process. `life` differs between all processes of a scenario.
int work(const Stage& stage, int number, std::int64_t life, std::uint64_t seed);

} // namespace torture
