// sluice record: the other end of Python's Recorder. Messages come on standard input, and answers go out as lines of
// JSON.
#include <poll.h>
#include <unistd.h>

#include <csignal>

#include "cli/commands.hpp"
#include "ranks/interrupt.hpp"
#include "recorder/recorded_run.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

struct Message {
  int64_t is_request = 0;  ///< in JSON; else it holds logged batches
  std::string bytes;
};

bool read_exactly(void* into, size_t count) {
  for (auto* at = static_cast<char*>(into); count > 0;) {
    const ssize_t got = read(STDIN_FILENO, at, count);
    if (got == 0 || (got < 0 && errno != EINTR)) return false;
    at += std::max<ssize_t>(got, 0);
    count -= std::max<ssize_t>(got, 0);
  }
  return true;
}

/// False once Python has gone.
bool receive(Message& message) {
  std::array<int64_t, 2> header{};
  if (!read_exactly(header.data(), sizeof header)) return false;
  message.is_request = header[0];
  message.bytes.resize(header[1]);
  return read_exactly(message.bytes.data(), message.bytes.size());
}

bool has_input_within(double seconds) {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  return poll(&input, 1, static_cast<int>(std::clamp(1000 * seconds, 0.0, 1e6))) > 0;
}

Json answer(RecordedRun& run, const Json& request) {
  const std::string verb = request.at("do");
  if (verb == "begin") return run.begin(request);
  if (verb == "edits") return run.edits(request);
  if (verb == "end") {
    run.end(request.at("status"));
    return Json::object();
  }
  run.commit();
  return {{"is_epoch_whole", run.is_epoch_whole()}};
}

}  // namespace

void record(const ConfigSource& source, const fs::path& out) {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));  // the rows are committed even if Python has been killed
  catch_interrupts();
  Message message;
  if (!receive(message)) return;
  RecordedRun run(load_recording_config(source), out, Json::parse(message.bytes));
  print(dump(run.earlier()) + '\n');
  while (true) {
    if (run.seconds_to_flush() <= 0) run.flush();
    if (!has_input_within(run.seconds_to_flush())) continue;
    if (!receive(message)) break;
    if (message.is_request == 0) {
      run.add(message.bytes);
      continue;
    }
    const Json request = Json::parse(message.bytes);
    print(dump(answer(run, request)) + '\n');
    if (request["do"] == "end") return;
  }
  run.end("interrupted");
}

}  // namespace sluice
