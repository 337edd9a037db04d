// A module of Sluice's Python package that stays, to answer many requests. serve_requests in child.py is the other end.
#pragma once

#include <sys/socket.h>

#include <mutex>

#include "python.hpp"

namespace sluice::python {

/// An answer as it was sent.
struct Answer {
  explicit Answer(std::string sent) : bytes(std::move(sent)) {
    uint64_t size = 0;
    std::memcpy(&size, bytes.data(), sizeof size);
    const nlohmann::json outcome = nlohmann::json::parse(std::string_view(bytes).substr(sizeof size, size));
    if (outcome.contains("refusal")) throw BadInput(outcome["refusal"].get<std::string>());
    result = outcome.at("result");
    first_buffer = sizeof size + size;
  }

  std::string bytes;
  nlohmann::json result;
  size_t first_buffer = 0;  ///< in `bytes`
};

class Helper {
 public:
  explicit Helper(std::string module)
      : module_(std::move(module)), printed_(detail::checked(fdopen(memfd_create("printed", MFD_CLOEXEC), "w+"))) {
    std::array<int, 2> ends{-1, -1};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) detail::checked(nullptr);
    socket_ = detail::checked(fdopen(ends[0], "r"));
    const File childs_end = detail::checked(fdopen(ends[1], "r"));
    child_ = start({interpreter(), "-m", "sluice." + module_}, {ends[1], ends[1], fileno(printed_.get())});
  }
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;
  ~Helper() { stop(); }

  /// [any thread]
  Answer ask(const nlohmann::json& arguments) {
    const std::string line = arguments.dump() + '\n';
    std::unique_lock lock(mutex_);
    for (std::string_view left = line; !left.empty();) {
      const ssize_t sent = send(fileno(socket_.get()), left.data(), left.size(), MSG_NOSIGNAL);
      if (sent < 0 && errno != EINTR) break;  // waiting for the answer tells why
      left.remove_prefix(std::max<ssize_t>(sent, 0));
    }
    uint64_t size = 0;
    receive(&size, sizeof size);
    std::string bytes(size, '\0');
    receive(bytes.data(), size);
    has_answered_ = true;
    lock.unlock();
    return Answer(std::move(bytes));
  }

 private:
  void stop() {
    if (child_ == 0) return;
    kill(child_, SIGKILL);
    while (waitpid(child_, nullptr, 0) < 0 && errno == EINTR) {
    }
    child_ = 0;
  }

  void receive(void* into, size_t bytes) {
    for (auto* at = static_cast<char*>(into); bytes > 0;) {
      const ssize_t got = recv(fileno(socket_.get()), at, bytes, MSG_WAITALL);
      if (got < 0 && errno == EINTR) continue;
      if (got <= 0) refuse_silence();
      at += got;
      bytes -= got;
    }
  }

  /// Once it has worked, its end is no fault of the data, and must not pass for an unreadable sample.
  [[noreturn]] void refuse_silence() {
    stop();
    const std::string printed = detail::last_line(printed_.get());
    if (has_answered_)
      throw Error("the Python that runs sluice.", module_, " has ended (", printed, "); it may have run out of memory");
    throw detail::cannot_run(module_, printed);
  }

  std::string module_;
  File printed_;
  File socket_;
  pid_t child_ = 0;
  bool has_answered_ = false;
  std::mutex mutex_;
};

}  // namespace sluice::python
