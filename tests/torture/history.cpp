#include "torture/history.hpp"

#include <cerrno>
#include <fstream>
#include <system_error>

#include <fcntl.h>
#include <unistd.h>

namespace torture {

History::History(std::filesystem::path path)
    : path_{std::move(path)}, descriptor_{::open(path_.c_str(),
                                                 O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)} {
}

History::~History() { ::close(descriptor_); }

void History::add(const Record& record) const {
    if (::write(descriptor_, &record, sizeof record) != sizeof record) {
        throw std::system_error{errno, std::generic_category(), path_};
    }
}

std::vector<Record> History::read() const {
    std::vector<Record> records(std::filesystem::file_size(path_) / sizeof(Record));
    std::ifstream{path_, std::ios::binary}.read(
        reinterpret_cast<char*>(records.data()),
        static_cast<std::streamsize>(records.size() * sizeof(Record)));
    return records;
}

} // namespace torture
