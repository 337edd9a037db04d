// A file that a logger streams into.
#pragma once

#include <fstream>
#include <sluice/text_file.hpp>

namespace sluice {

class LogFile {
 public:
  void open(const std::filesystem::path& path) {
    path_ = path;
    std::filesystem::create_directories(path.parent_path());
    stream_.open(path, std::ios::binary);
    flush();
  }
  void write(std::string_view bytes) { stream_ << bytes; }
  void flush() {
    if (!stream_.flush()) throw Error(path_, ": cannot be written (", last_system_error(), "); free some space");
  }

 private:
  std::filesystem::path path_;
  std::ofstream stream_;
};

}  // namespace sluice
