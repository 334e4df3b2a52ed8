// Readers share a catalogue, and a writer has it alone. Each object could be on another machine.
//
//     shared_mutex redis://localhost:6379

#include <redlock/client.hpp>
#include <redlock/shared_mutex.hpp>

#include <iostream>

int main(int argc, char** argv) try {
    const redlock::Client client{argc > 1 ? argv[1] : "redis://localhost"};
    redlock::SharedMutex shop{client, "example:catalogue"};
    redlock::SharedMutex search{client, "example:catalogue"};
    redlock::SharedMutex editor{client, "example:catalogue"};
    const auto try_to_edit = [&editor] {
        const std::unique_lock writing{editor, std::try_to_lock};
        std::cout << (writing ? "the editor writes\n" : "the editor must wait\n");
    };
    {
        const std::shared_lock first{shop};
        const std::shared_lock second{search};
        std::cout << "two readers are in\n";
        try_to_edit();
    }
    try_to_edit();
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
