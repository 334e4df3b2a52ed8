#pragma once

// Everything but <redlock/tls.hpp>, which needs OpenSSL, <redlock/asio.hpp>, which needs Asio, and
// <redlock/testing.hpp>, which is for unit tests.

#include <redlock/acquire_all.hpp>
#include <redlock/async.hpp>
#include <redlock/backoff.hpp>
#include <redlock/client.hpp>
#include <redlock/error.hpp>
#include <redlock/finding.hpp>
#include <redlock/guard.hpp>
#include <redlock/mutex.hpp>
#include <redlock/options.hpp>
#include <redlock/recursive_mutex.hpp>
#include <redlock/semaphore.hpp>
#include <redlock/shared_mutex.hpp>
#include <redlock/url.hpp>
#include <redlock/watch.hpp>
