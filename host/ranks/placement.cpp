#include "ranks/placement.hpp"

#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <optional>

#include "ranks/machine.hpp"

namespace sluice {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// The first of `names` that is set. Slurm writes counts like "4(x2)", so only the start need be a number.
std::optional<int> number(std::initializer_list<const char*> names, int least) {
  for (const char* name : names) {
    const std::string value = variable(name);
    if (value.empty()) continue;
    int parsed = 0;
    if (std::from_chars(value.data(), value.data() + value.size(), parsed).ec != std::errc() || parsed < least) {
      throw BadInput(name, " is \"", value, "\"; set it to a whole number, ", least, " or more");
    }
    return parsed;
  }
  return std::nullopt;
}

/// The address from which this machine reaches `master`. Connecting a datagram socket sends nothing.
std::string own_address_towards(const std::string& master) {
  const addrinfo wanted{.ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(master.c_str(), "9", &wanted, &found); error != 0) {
    throw BadInput("MASTER_ADDR \"", master, "\" cannot be found (", gai_strerror(error), "); name rank 0's machine");
  }
  std::array<char, NI_MAXHOST> name{};
  for (const int family : {AF_INET, AF_INET6}) {  // the same choice on every rank
    for (const addrinfo* option = found; option != nullptr && name[0] == 0; option = option->ai_next) {
      if (option->ai_family != family) continue;
      const int probe = socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
      sockaddr_storage own{};
      socklen_t size = sizeof own;
      auto* address = reinterpret_cast<sockaddr*>(&own);
      if (probe >= 0 && connect(probe, option->ai_addr, option->ai_addrlen) == 0 &&
          getsockname(probe, address, &size) == 0) {
        getnameinfo(address, size, name.data(), name.size(), nullptr, 0, NI_NUMERICHOST);
      }
      if (probe >= 0) close(probe);
    }
  }
  freeaddrinfo(found);
  if (name[0] == 0) throw BadInput("there is no route to MASTER_ADDR \"", master, "\"; check the network");
  return name.data();
}

}  // namespace

Placement Placement::from_environment() {
  Placement place;
  place.address = variable("MASTER_ADDR");
  // Slurm's variables are also set for jobs that are not data-parallel, so they count only beside MASTER_ADDR.
  const char* slurm_tasks = place.address.empty() ? "WORLD_SIZE" : "SLURM_STEP_NUM_TASKS";
  place.rank_count = number({"WORLD_SIZE", slurm_tasks}, 1).value_or(1);
  if (place.rank_count == 1) return {};
  place.rank = number({"RANK", "SLURM_PROCID"}, 0).value_or(place.rank_count);
  if (place.rank >= place.rank_count)
    throw BadInput("WORLD_SIZE is ", place.rank_count, ", so set RANK to 0 to ", place.rank_count - 1);
  place.local_rank = number({"LOCAL_RANK", "SLURM_LOCALID"}, 0).value_or(0);
  place.file = variable(rendezvous_variable);
  place.own_address = "127.0.0.1";
  if (place.file.empty()) {
    place.port = number({"MASTER_PORT"}, 1).value_or(0);
    if (place.address.empty() || place.port == 0 || place.port > UINT16_MAX) {
      throw BadInput("WORLD_SIZE is ", place.rank_count,
                     ", so set MASTER_ADDR and MASTER_PORT to where rank 0 listens");
    }
    place.serves_store = place.rank == 0 && variable("TORCHELASTIC_USE_AGENT_STORE") != "True";
    place.interface = variable("GLOO_SOCKET_IFNAME");
    place.own_address = own_address_towards(place.address);
  }
  const bool all_here = place.own_address.starts_with("127.") || place.own_address == "::1";
  place.local_count = number({"LOCAL_WORLD_SIZE", "SLURM_STEP_TASKS_PER_NODE"}, 1)
                          .value_or(all_here ? place.rank_count : place.local_rank + 1);
  if (variable("LOCAL_RANK").empty()) {  // Slurm has started this very process, and may have shared the machine out
    place.has_own_gpus =
        !variable("SLURM_GPUS_PER_TASK").empty() || variable("SLURM_TRES_PER_TASK").find("gpu") != std::string::npos;
    place.has_own_cores = allowed_processors() <= number({"SLURM_CPUS_PER_TASK"}, 1).value_or(0);
  }
  return place;
}

}  // namespace sluice
