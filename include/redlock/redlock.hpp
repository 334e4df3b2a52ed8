#pragma once

// Everything but TLS, which needs OpenSSL: for that, also include <redlock/tls.hpp>.

#include <redlock/acquire_all.hpp>
#include <redlock/backoff.hpp>
#include <redlock/client.hpp>
#include <redlock/error.hpp>
#include <redlock/guard.hpp>
#include <redlock/mutex.hpp>
#include <redlock/options.hpp>
#include <redlock/recursive_mutex.hpp>
#include <redlock/semaphore.hpp>
#include <redlock/shared_mutex.hpp>
