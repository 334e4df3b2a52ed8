// The one source file of the target redlock::compiled.

#include <redlock/src.hpp>
