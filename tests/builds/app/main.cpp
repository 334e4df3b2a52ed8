#include <cstdio>

bool take_locks(const char* port);

int main(int argc, char** argv) {
    if (argc != 2 || !take_locks(argv[1])) {
        return 1;
    }
    std::puts("locked");
}
