#include "files/pending_folder.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace sluice {

PendingFolder::PendingFolder(fs::path target)
    : target_(std::move(target)), temporary_(text(target_, '.', getpid(), ".partial")) {
  fs::create_directories(target_.parent_path());
  if (!fs::create_directory(temporary_)) throw BadInput(temporary_, ": is in the way; remove it");
}

PendingFolder::~PendingFolder() {
  std::error_code ignored;
  fs::remove_all(temporary_, ignored);
}

void PendingFolder::seal() const {
  const int folder = open(temporary_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const bool is_sealed = syncfs(folder) == 0 && rename(temporary_.c_str(), target_.c_str()) == 0;
  const std::string reason = last_system_error();
  close(folder);
  if (!is_sealed) throw Error(target_, ": cannot be written (", reason, "); name a new folder on a disk with space");
}

}  // namespace sluice
