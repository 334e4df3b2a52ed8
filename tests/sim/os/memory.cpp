// The allocator, which can refuse the library memory, and which spoils what is freed so that a use
// of it soon shows.

#include "sim/os/scheduler.hpp"
#include "sim/report.hpp"

#include <cstdlib>
#include <cstring>
#include <new>

#include <malloc.h>
#include <sys/mman.h>

namespace sim {
namespace {

/// The library's memory is handed out in order and never again, so a set of pointers has the same
/// order in every run. Each block follows its size.
struct alignas(std::max_align_t) Block {
    std::size_t size;
};
constexpr std::size_t arena_blocks = (std::size_t{4} << 30U) / sizeof(Block);
std::span<Block> arena;
std::size_t blocks_used = 0;

void* allocate_for_library(std::size_t size) {
    if (arena.empty()) {
        void* const memory = ::mmap(nullptr, arena_blocks * sizeof(Block), PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        arena = {static_cast<Block*>(memory), memory != MAP_FAILED ? arena_blocks : 0};
    }
    const std::size_t first = std::exchange(blocks_used, blocks_used + 2 + size / sizeof(Block));
    if (blocks_used > arena.size()) {
        const InLibrary outside{false};
        violation("simulation: the library has used up its memory");
    }
    arena[first].size = size;
    return &arena[first + 1];
}

} // namespace
} // namespace sim

void* operator new(std::size_t size) {
    const sim::Thread* const thread = sim::acting_thread();
    if (thread != nullptr && sim::InLibrary::flag()) {
        if (sim::now() < thread->process->no_memory_until && sim::one_in(20)) {
            sim::reached<"an allocation fails">();
            throw std::bad_alloc{};
        }
        return sim::allocate_for_library(size);
    }
    void* const memory = std::malloc(std::max<std::size_t>(size, 1));
    if (memory == nullptr) {
        throw std::bad_alloc{};
    }
    return memory;
}

void operator delete(void* memory) noexcept {
    if (memory == nullptr) {
        return;
    }
    const auto* const block = static_cast<const sim::Block*>(memory);
    const bool of_library = block >= sim::arena.data() && block < std::to_address(sim::arena.end());
    std::memset(memory, 0xdd, of_library ? block[-1].size : ::malloc_usable_size(memory));
    __asm__ volatile("" : : "r"(memory) : "memory"); // Or the compiler drops that.
    if (!of_library) {
        std::free(memory);
    }
}

void operator delete(void* memory, std::size_t /*size*/) noexcept { operator delete(memory); }
