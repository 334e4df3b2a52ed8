// The allocator, which can refuse the library memory, and which spoils what is freed so that a use
// of it soon shows.

#include "sim/os/scheduler.hpp"
#include "sim/report.hpp"

#include <cstdlib>
#include <cstring>
#include <new>

#include <malloc.h>

void* operator new(std::size_t size) {
    const sim::Thread* const thread = sim::acting_thread();
    if (thread != nullptr && sim::now() < thread->process->no_memory_until &&
        sim::InLibrary::flag() && sim::one_in(20)) {
        sim::reached<"an allocation fails">();
        throw std::bad_alloc{};
    }
    void* const memory = std::malloc(std::max<std::size_t>(size, 1));
    if (memory == nullptr) {
        throw std::bad_alloc{};
    }
    return memory;
}

void operator delete(void* memory) noexcept {
    if (memory != nullptr) {
        std::memset(memory, 0xdd, ::malloc_usable_size(memory));
        __asm__ volatile("" : : "r"(memory) : "memory"); // Or the compiler drops that.
        std::free(memory);
    }
}

void operator delete(void* memory, std::size_t /*size*/) noexcept { operator delete(memory); }
