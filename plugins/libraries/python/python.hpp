// Running a module of Sluice's own Python package, to prepare a run. sdk/python/sluice/child.py is the other end.
// Link sluice_python. What it prepares belongs in the cache, so that the next run needs no Python.
#pragma once

#include <dlfcn.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <vector>

#include "cache.hpp"

namespace sluice::python {
namespace detail {

/// PREFIX/lib/sluice, in a build folder as in an installed tree.
inline std::filesystem::path support_folder() {
  Dl_info plugin{};
  dladdr(static_cast<const void*>(&host), &plugin);
  return std::filesystem::canonical(plugin.dli_fname).parent_path().parent_path();
}

/// This process's environment, with Sluice's package first on Python's path and the working folder off it.
inline std::vector<std::string> environment() {
  std::string path = text("PYTHONPATH=", support_folder() / "python");
  if (const std::string given = variable("PYTHONPATH"); !given.empty()) path += ":" + given;
  std::vector<std::string> all{path, "PYTHONSAFEPATH=1"};
  // The wheel's launcher has put its own PyTorch on the library path, which another Python must not find there.
  const char* users_path = std::getenv("SLUICE_USERS_LIBRARY_PATH");  // NOLINT(concurrency-mt-unsafe)
  if (users_path != nullptr) all.push_back(text("LD_LIBRARY_PATH=", users_path));
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view setting = *entry;
    if (!setting.starts_with("PYTHONPATH=") && (users_path == nullptr || !setting.starts_with("LD_LIBRARY_PATH=")))
      all.emplace_back(setting);
  }
  return all;
}

inline std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

inline std::optional<std::string> next_line(std::FILE* stream) {
  std::string line;
  while (true) {
    const int letter = std::fgetc(stream);
    if (letter == '\n') return line;
    if (letter != EOF) {
      line += static_cast<char>(letter);
    } else if (std::ferror(stream) != 0 && errno == EINTR) {
      std::clearerr(stream);
    } else {
      return std::nullopt;
    }
  }
}

inline std::string last_line(std::FILE* stream) {
  std::string last = "it printed nothing";
  if (std::fseek(stream, 0, SEEK_SET) != 0) return last;
  while (const auto line = next_line(stream)) {
    if (!line->empty()) last = *line;
  }
  return last;
}

inline File checked(std::FILE* opened) {
  if (opened == nullptr) throw Error("Python cannot be started (", last_system_error(), ")");
  return File(opened);
}

}  // namespace detail

/// `streams` become the child's stdin, stdout and stderr.
inline pid_t start(std::vector<std::string> command, const std::array<int, 3>& streams) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int number = 0; number < 3; ++number) posix_spawn_file_actions_adddup2(&actions, streams.at(number), number);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t unblocked;
  sigemptyset(&unblocked);
  posix_spawnattr_setsigmask(&attributes, &unblocked);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  std::vector<std::string> variables = detail::environment();
  pid_t child = 0;
  const int failure = posix_spawnp(&child, command[0].c_str(), &actions, &attributes,
                                   detail::pointers_to(command).data(), detail::pointers_to(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) {
    throw BadInput("this needs Python, and ", command[0], " cannot be run (", std::generic_category().message(failure),
                   "); install Python 3.10 or newer, or set SLUICE_PYTHON to the path of one");
  }
  return child;
}

/// SLUICE_PYTHON, else the Python that Sluice is installed beside or was built with, else python3.
inline std::string interpreter() {
  if (std::string chosen = variable("SLUICE_PYTHON"); !chosen.empty()) return chosen;
  const std::filesystem::path beside = detail::support_folder().parent_path().parent_path() / "bin" / "python3";
  for (const std::filesystem::path& known : {beside, std::filesystem::path(SLUICE_BUILD_PYTHON)}) {
    if (access(known.c_str(), X_OK) == 0) return known;
  }
  return "python3";
}

namespace detail {

inline BadInput cannot_run(const std::string& module, const std::string& printed) {
  return BadInput(interpreter(), " could not run sluice.", module, " (", printed,
                  "); repair that Python, or set SLUICE_PYTHON to another of version 3.10 or newer");
}

}  // namespace detail

/// Runs `python -m sluice.MODULE`, logs its progress, and returns its result. Its refusal is thrown as BadInput.
inline nlohmann::json run(const std::string& module, const nlohmann::json& arguments) {
  using namespace detail;
  const File input = checked(fdopen(memfd_create("arguments", MFD_CLOEXEC), "w+"));
  const File printed = checked(fdopen(memfd_create("printed", MFD_CLOEXEC), "w+"));
  if (std::fputs(arguments.dump().c_str(), input.get()) == EOF || std::fseek(input.get(), 0, SEEK_SET) != 0)
    throw Error(out_of_memory);
  std::array<int, 2> ends{-1, -1};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) checked(nullptr);
  const File messages = checked(fdopen(ends[0], "r"));
  File childs_end = checked(fdopen(ends[1], "w"));
  const std::string program = interpreter();
  const pid_t child = start({program, "-m", "sluice." + module},
                            {fileno(input.get()), fileno(childs_end.get()), fileno(printed.get())});
  childs_end.reset();

  nlohmann::json outcome = nlohmann::json::object();
  while (const auto line = next_line(messages.get())) {
    const auto message = nlohmann::json::parse(*line, nullptr, false);
    if (message.contains("info")) {
      info(message["info"].get<std::string>());
    } else if (message.contains("warning")) {
      warn(message["warning"].get<std::string>());
    } else if (message.contains("result") || message.contains("refusal")) {
      outcome = message;
    }
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (outcome.contains("result")) return outcome["result"];
  if (outcome.contains("refusal")) throw BadInput(outcome["refusal"].get<std::string>());
  if (WIFSIGNALED(status)) {
    throw Error(program, " was stopped by signal ", WTERMSIG(status),
                WTERMSIG(status) == SIGKILL ? "; it may have run out of memory" : "");
  }
  throw cannot_run(module, last_line(printed.get()));
}

}  // namespace sluice::python
