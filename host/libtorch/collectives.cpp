#include "collectives.hpp"

#include <sched.h>

#include <random>
#include <ranges>
#include <thread>
#include <torch/csrc/distributed/c10d/FileStore.hpp>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>
#include <torch/csrc/distributed/c10d/reducer.hpp>

#include "convert.hpp"
#include "cuda.hpp"

namespace sluice::backend {
namespace {

using Store = c10::intrusive_ptr<c10d::Store>;
using BackendType = c10d::ProcessGroup::BackendType;

/// Long, because a rank may wait for a slow one. A dead rank is noticed by its heartbeat instead.
constexpr std::chrono::hours collective_timeout{6};
constexpr std::chrono::minutes joining_timeout{10};
constexpr int64_t first_bucket_bytes = int64_t{1} << 20;
constexpr int64_t bucket_bytes = int64_t{25} << 20;

Store prefixed(const std::string& prefix, const Store& store) {
  return c10::make_intrusive<c10d::PrefixStore>(prefix, store);
}

Store open_store(const Rendezvous& at, bool serve) {
  if (!at.file.empty()) return c10::make_intrusive<c10d::FileStore>(at.file, -1);
  c10d::TCPStoreOptions options;
  options.port = static_cast<uint16_t>(at.port);
  options.isServer = serve;
  options.waitWorkers = false;
  options.timeout = joining_timeout;
  return prefixed("sluice", c10::make_intrusive<c10d::TCPStore>(at.address, options));
}

/// A name for this start of the job, on which its ranks agree. A launcher's store outlives a restart, with the keys of
/// the earlier starts in it, and launchers on different machines count their restarts differently.
std::string name_this_start(c10d::Store& store, const Rendezvous& at) {
  std::random_device random;
  std::string own = text(random(), '-', random());
  if (at.rank > 0) {
    store.set(text("asks/", at.rank), own);
    std::string name = store.get_to_str("answer/" + own);
    store.set(text(name, "/heard/", at.rank), own);
    return name;
  }
  const auto deadline = std::chrono::steady_clock::now() + joining_timeout;
  for (int rank = 1; rank < at.rank_count; ++rank) {
    while (!store.check({text(own, "/heard/", rank)})) {
      if (std::chrono::steady_clock::now() > deadline) throw Error("rank ", rank, " has not started; see its log");
      store.set("answer/" + store.get_to_str(text("asks/", rank)), own);
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }
  return own;
}

/// Threads that start while this lives never preempt another on waking. Gloo's socket thread would otherwise push aside
/// the thread whose lock it needs, and then spin for a whole time slice.
class PatientThreads {
 public:
  PatientThreads() { set(SCHED_BATCH); }
  PatientThreads(const PatientThreads&) = delete;
  PatientThreads& operator=(const PatientThreads&) = delete;
  ~PatientThreads() { set(SCHED_OTHER); }

 private:
  void set(int policy) const {
    const sched_param no_priority{};
    if (applies_) sched_setscheduler(0, policy, &no_priority);
  }

  bool applies_ = sched_getscheduler(0) == SCHED_OTHER;
};

/// The constructor gained an argument after LibTorch 2.10.
template <class Reducer, class... Args>
std::unique_ptr<Reducer> make_reducer(const Args&... args) {
  if constexpr (std::is_constructible_v<Reducer, Args...>) {
    return std::make_unique<Reducer>(args...);
  } else {
    return std::make_unique<Reducer>(args..., std::vector<int64_t>{});
  }
}

}  // namespace

struct Collectives::State {
  Store counters;
  c10::intrusive_ptr<c10d::ProcessGroup> group;
  c10::intrusive_ptr<c10d::Backend> gloo;
  c10::intrusive_ptr<c10d::Backend> nccl;
  std::unique_ptr<c10d::Reducer> reducer;
};

Collectives::Collectives(const Rendezvous& at, Device device) : state_(std::make_unique<State>()) {
  check(guard_aten([&] {
    const Store shared = open_store(at, at.serves_store);
    const std::string start = at.file.empty() ? name_this_start(*shared, at) : "start";
    const Store store = prefixed(start, shared);
    state_->counters = prefixed(start + "/counters", open_store(at, false));
    auto options = c10d::ProcessGroupGloo::Options::create(collective_timeout);
    std::optional<PatientThreads> patient(std::in_place);
    for (const auto name : std::views::split(at.interface, ','))
      options->devices.push_back(c10d::ProcessGroupGloo::createDeviceForInterface({name.begin(), name.end()}));
    if (options->devices.empty()) options->devices = {c10d::ProcessGroupGloo::createDeviceForHostname(at.own_address)};
    options->threads = static_cast<int>(2 * options->devices.size());  // as PyTorch does
    patient.reset();
    state_->gloo =
        c10::make_intrusive<c10d::ProcessGroupGloo>(prefixed("gloo", store), at.rank, at.rank_count, options);
    state_->group = c10::make_intrusive<c10d::ProcessGroup>(store, at.rank, at.rank_count);
    state_->group->setDefaultBackend(BackendType::GLOO);
    state_->group->setBackend(at::kCPU, BackendType::GLOO, state_->gloo);
    if (device.type != SLUICE_CUDA) return;
    if (const auto make_nccl = cuda_extras().make_nccl) {
      state_->nccl = make_nccl(prefixed("nccl", store), at.rank, at.rank_count, collective_timeout);
      state_->group->setDefaultBackend(BackendType::NCCL);
      state_->group->setBackend(at::kCUDA, BackendType::NCCL, state_->nccl);
    } else {
      warn("this Sluice was built without NCCL for this version of CUDA, so gradients travel over Gloo, more slowly");
      state_->group->setBackend(at::kCUDA, BackendType::GLOO, state_->gloo);
    }
  }));
}

/// After a failure the other ranks may never answer, so nothing is waited for.
Collectives::~Collectives() {
  if (state_->nccl)
    guard_aten([&] { std::uncaught_exceptions() > 0 ? state_->nccl->abort() : state_->nccl->shutdown(); });
}

void Collectives::sum(const Tensor& tensor) {
  std::vector tensors{aten(tensor)};
  check(guard_aten([&] { state_->gloo->allreduce(tensors)->wait(); }));
}

void Collectives::broadcast(const Tensor& tensor, int from) {
  std::vector tensors{aten(tensor)};
  c10d::BroadcastOptions options;
  options.rootRank = from;
  check(guard_aten([&] { state_->gloo->broadcast(tensors, options)->wait(); }));
}

int64_t Collectives::add_to_counter(const std::string& key, int64_t amount) {
  return state_->counters->add(key, amount);
}

void Collectives::average_gradients_of(const std::vector<Tensor>& parameters) {
  std::vector<at::Tensor> tensors;
  tensors.reserve(parameters.size());
  for (const Tensor& parameter : parameters) tensors.push_back(aten(parameter));
  auto buckets = std::get<0>(c10d::compute_bucket_assignment_by_size(tensors, {first_bucket_bytes, bucket_bytes}));
  std::ranges::reverse(buckets);  // backward reaches the last layers first
  constexpr bool find_unused_parameters = true;
  constexpr bool gradients_are_bucket_views = true;
  state_->reducer = make_reducer<c10d::Reducer>(
      tensors, buckets, state_->group, std::vector<bool>{}, bucket_bytes, find_unused_parameters,
      gradients_are_bucket_views, std::unordered_map<size_t, std::string>{}, first_bucket_bytes, false, false);
}

void Collectives::average_next_backward(const Tensor& loss) {
  check(guard_aten([&] {
    // The Reducer would advise against looking for unused parameters, which is not the user's to choose.
    struct Silence final : c10::WarningHandler {
      void process(const c10::Warning& /*warning*/) override {}
    } silence;
    const c10::WarningUtils::WarningHandlerGuard quiet(&silence);
    state_->reducer->prepare_for_forward();
    state_->reducer->prepare_for_backward({aten(loss)});
  }));
}

}  // namespace sluice::backend
