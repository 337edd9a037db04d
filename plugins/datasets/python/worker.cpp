#include "worker.hpp"

#include <sys/socket.h>

#include "python/python.hpp"

namespace served {

using namespace sluice;

namespace {

/// The memory is sparse, so slots may lie far apart.
constexpr int slot_bits = 40;

std::pair<Descriptor, Descriptor> socket_pair(int type) {
  std::array<int, 2> ends{-1, -1};
  socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data());
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::string describe_death(int status) {
  if (!WIFSIGNALED(status)) return text("a Python worker has exited with status ", WEXITSTATUS(status));
  return text("a Python worker was killed by signal ", WTERMSIG(status),
              WTERMSIG(status) == SIGKILL ? "; it may have run out of memory, so try fewer \"workers\"" : "");
}

}  // namespace

Descriptor::Descriptor(int number) : number_(number) {
  if (number < 0) throw Error("a Python worker cannot be started (", last_system_error(), ')');
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Server::Server(const std::string& file, const std::string& name, const std::vector<std::string>& arguments) {
  auto [ours, theirs] = socket_pair(SOCK_SEQPACKET);
  std::vector<std::string> command{python::interpreter(), "-m", "sluice.serving", file, name};
  command.insert(command.end(), arguments.begin(), arguments.end());
  // What the dataset prints must not end up in a CSV on standard output.
  own_process_ = python::start(command, {theirs.get(), STDERR_FILENO, STDERR_FILENO});
  control_.emplace(std::move(ours));
}

Server::Server(int inherited) : control_(fcntl(inherited, F_DUPFD_CLOEXEC, 0)) {}

Server::~Server() {
  if (own_process_ == 0) return;
  kill(own_process_, SIGKILL);  // and its workers go with it
  waitpid(own_process_, nullptr, 0);
}

Descriptor Server::fork_worker(const Descriptor& memory) const {
  auto [ours, theirs] = socket_pair(SOCK_STREAM);
  const std::array sent{theirs.get(), memory.get()};
  char letter = 'w';
  iovec body{&letter, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof sent)> room{};
  msghdr message{.msg_iov = &body, .msg_iovlen = 1, .msg_control = room.data(), .msg_controllen = room.size()};
  cmsghdr* rights = CMSG_FIRSTHDR(&message);
  rights->cmsg_len = CMSG_LEN(sizeof sent);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), sent.data(), sizeof sent);
  sendmsg(control_->get(), &message, MSG_NOSIGNAL);  // if the server has gone, the connection ends at once
  return std::move(ours);
}

Answer::~Answer() { worker.release(slot); }

Worker::Worker(const Server& server)
    : memory_(memfd_create("samples", MFD_CLOEXEC)), connection_(server.fork_worker(memory_)) {}

void Worker::release(int64_t slot) {
  const std::scoped_lock lock(slots_);
  free_slots_.push_back(slot);
}

std::shared_ptr<Answer> Worker::ask(std::string_view request) {
  const std::scoped_lock asking(asking_);
  std::shared_ptr<Answer> answer;
  {
    const std::scoped_lock lock(slots_);
    if (free_slots_.empty()) free_slots_.push_back(slot_count_++);
    answer = unanswered_.emplace_back(std::make_shared<Answer>(*this, free_slots_.back()));
    free_slots_.pop_back();
  }
  const std::string message =
      to_bytes(std::vector<int64_t>{answer->slot << slot_bits, std::ssize(request)}).append(request);
  for (std::string_view left = message; !left.empty();) {
    const ssize_t sent = send(connection_.get(), left.data(), left.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) break;  // waiting for the answer tells why
    left.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  return answer;
}

void Worker::receive_next() {
  std::array<int64_t, 2> reply{};
  ssize_t got = 0;
  while ((got = recv(connection_.get(), reply.data(), sizeof reply, MSG_WAITALL)) < 0 && errno == EINTR) {
  }
  if (got != sizeof reply) {
    death_ = "the Python that holds the dataset has ended; see what it has printed";
    return;
  }
  if (reply[0] < 0) {
    death_ = describe_death(static_cast<int>(reply[1]));
    return;
  }
  std::shared_ptr<Answer> answer;
  {
    const std::scoped_lock lock(slots_);
    answer = std::move(unanswered_.front());
    unanswered_.pop_front();
  }
  std::string header(reply[1], '\0');
  read(*answer, reply[0], header.data(), header.size());
  answer->header = Json::parse(header);
}

const Json& Worker::wait_for(const Answer& answer) {
  const std::scoped_lock lock(receiving_);
  while (!answer.header && death_.empty()) receive_next();
  if (!answer.header) throw Error(death_);
  return *answer.header;
}

void Worker::read(const Answer& answer, int64_t offset, void* into, size_t bytes) const {
  offset += answer.slot << slot_bits;
  for (auto* at = static_cast<char*>(into); bytes > 0;) {
    const ssize_t got = pread(memory_.get(), at, bytes, offset);
    if (got <= 0) throw Error("a Python worker's answer is cut short");
    at += got;
    offset += got;
    bytes -= got;
  }
}

}  // namespace served
