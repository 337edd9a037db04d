#include "run/folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <thread>

namespace sluice {

void RunFolder::require_attempts_if_begun() const {
  if (fs::exists(catalog()) && fs::exists(checkpoints()) && !holds_run())
    throw BadInput(attempts(),
                   ": has gone, and the run cannot be read without it; put it back, or train into a new folder");
}

std::optional<bool> RunFolder::is_locked() const {
  const int descriptor = open(lock().c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  const int failure = flock(descriptor, LOCK_SH | LOCK_NB) == 0 ? 0 : errno;
  close(descriptor);
  return failure == 0 || failure == EWOULDBLOCK ? std::optional(failure != 0) : std::nullopt;
}

RunFolder RunFolder::existing(const fs::path& path) {
  RunFolder folder{path};
  folder.require_attempts_if_begun();
  if (!folder.holds_run()) throw BadInput(path, ": holds no run; name the folder that was given to train as --out");
  return folder;
}

RunLock::RunLock(const RunFolder& folder)
    : descriptor_(open(folder.lock().c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0)
    throw Error(folder.path, ": cannot be written (", last_system_error(), "); choose a writable folder");
  // A writer that was killed a moment ago may still be on its way out.
  for (int tries = 0; flock(descriptor_, LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK) {
      warn(folder.path, ": this file system has no locks, so see to it that only one process trains here");
      return;
    }
    if (tries == 10) {
      close(descriptor_);
      throw BadInput(folder.path,
                     ": another process is training in this folder; stop it first, or choose another --out");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
  }
}

RunLock::~RunLock() { close(descriptor_); }

}  // namespace sluice
