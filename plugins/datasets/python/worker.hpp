// Python processes that read samples. sdk/python/sluice/serving.py is the other end, and describes what is sent.
#pragma once

#include <deque>
#include <mutex>
#include <nlohmann/json.hpp>
#include <sluice/data.hpp>

namespace served {

using Json = nlohmann::json;

class Descriptor {
 public:
  /// Refuses a negative one, with errno's reason.
  explicit Descriptor(int number);
  Descriptor(const Descriptor&) = delete;
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(const Descriptor&) = delete;
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor();
  int get() const { return number_; }

 private:
  int number_;
};

/// The process that holds the dataset, and forks the workers.
class Server {
 public:
  /// Starts one for the object `name` in a Python file.
  Server(const std::string& file, const std::string& name, const std::vector<std::string>& arguments);
  /// The one that the calling Python has started.
  explicit Server(int inherited);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  /// Returns the connection to a new worker, which answers into `memory`.
  Descriptor fork_worker(const Descriptor& memory) const;

 private:
  std::optional<Descriptor> control_;
  pid_t own_process_ = 0;
};

class Worker;

/// A request, and in time its answer. That lies in a slot of the worker's memory as long as this lives.
struct Answer {
  Answer(Worker& owner, int64_t own_slot) : worker(owner), slot(own_slot) {}
  Answer(const Answer&) = delete;
  Answer& operator=(const Answer&) = delete;
  ~Answer();

  Worker& worker;
  int64_t slot;
  std::optional<Json> header;
};

/// Any number of threads may use one.
class Worker {
 public:
  explicit Worker(const Server& server);

  std::shared_ptr<Answer> ask(std::string_view request);
  /// Waits for the header, or for the worker's death.
  const Json& wait_for(const Answer& answer);
  /// Reads from the answer's data, from `offset` on.
  void read(const Answer& answer, int64_t offset, void* into, size_t bytes) const;
  void release(int64_t slot);

 private:
  void receive_next();

  Descriptor memory_;
  Descriptor connection_;
  std::mutex asking_;
  std::mutex receiving_;
  std::mutex slots_;
  std::vector<int64_t> free_slots_;
  int64_t slot_count_ = 0;
  std::deque<std::shared_ptr<Answer>> unanswered_;
  std::string death_;
};

}  // namespace served
