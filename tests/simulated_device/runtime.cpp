// The simulated device's memory, streams and events.
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/core/impl/alloc_cpu.h>

#include <bit>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <set>

#include "device.hpp"

namespace simulated {
namespace {

const c10::Device the_device(c10::kPrivateUse1, 0);

struct Copy {
  int64_t ticket;
  char* host;
  std::string bytes;  ///< as they were when it was queued
  at::Tensor target;  ///< of an upload; undefined for a download
};

struct Event {
  c10::StreamId stream;
  int64_t ticket;
};

struct Block {
  int64_t bytes;
  std::set<c10::StreamId> known;  ///< its own stream, and those that the allocator was told of
  std::set<c10::StreamId> users;
};

struct State {
  std::recursive_mutex mutex;
  std::map<c10::StreamId, std::deque<Copy>> streams{{0, {}}};
  int64_t tickets = 0;
  std::map<const char*, size_t> pinned;
  std::multimap<size_t, void*> freed_pinned;
  std::map<void*, Block> blocks;
  c10::CachingDeviceAllocator::DeviceStats stats;
};
State& state = *new State;  // tensors may be freed until the process ends
thread_local c10::StreamId current_stream = 0;

/// Downloads land only when it is the host that waits.
void run_copies(const Event& until, bool host_waits) {
  const std::scoped_lock lock(state.mutex);
  std::erase_if(state.streams.at(until.stream), [&](const Copy& copy) {
    if (copy.ticket > until.ticket || (!copy.target.defined() && !host_waits)) return false;
    if (copy.host == nullptr) return true;
    if (copy.target.defined()) {
      if (std::memcmp(copy.host, copy.bytes.data(), copy.bytes.size()) != 0) ++counters.early_reuses;
      std::memcpy(copy.target.data_ptr(), copy.host, copy.bytes.size());
    } else {
      std::memcpy(copy.host, copy.bytes.data(), copy.bytes.size());
    }
    return true;
  });
}

/// All bits set, which as a float is NaN.
void* stale_block(size_t bytes) { return std::memset(c10::alloc_cpu(bytes + 1), 0xff, bytes); }

struct PinnedMemory final : c10::Allocator {
  static void release(void* block) {
    const std::scoped_lock lock(state.mutex);
    const auto* first = static_cast<char*>(block);
    const size_t bytes = state.pinned.extract(first).mapped();
    for (auto& [id, copies] : state.streams) {
      for (Copy& copy : copies) {
        if (copy.host < first || copy.host >= first + bytes) continue;
        ++counters.early_reuses;
        copy.host = nullptr;
      }
    }
    state.freed_pinned.emplace(bytes, block);
  }
  c10::DataPtr allocate(size_t bytes) override {
    const std::scoped_lock lock(state.mutex);
    bytes = std::bit_ceil(bytes);
    const auto freed = state.freed_pinned.extract(bytes);
    counters.pinned_allocations += freed ? 0 : 1;
    void* block = freed ? std::memset(freed.mapped(), 0xff, bytes) : stale_block(bytes);
    state.pinned[static_cast<char*>(block)] = bytes;
    return {block, block, release, c10::kCPU};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override { std::memcpy(to, from, bytes); }
};

struct DeviceMemory final : c10::DeviceAllocator {
  static void release(void* block) {
    const std::scoped_lock lock(state.mutex);
    const Block freed = state.blocks.extract(block).mapped();
    state.stats.allocated_bytes[0].decrease(freed.bytes);
    if (!std::ranges::includes(freed.known, freed.users)) ++counters.early_frees;
    c10::free_cpu(block);
  }
  c10::DataPtr allocate(size_t bytes) override {
    const std::scoped_lock lock(state.mutex);
    void* block = stale_block(bytes);
    state.blocks[block] = {static_cast<int64_t>(bytes), {current_stream}, {}};
    state.stats.allocated_bytes[0].increase(bytes);
    return {block, block, release, the_device};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override { std::memcpy(to, from, bytes); }
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t /*pool*/) override {}
  void recordStream(const c10::DataPtr& data, c10::Stream stream) override {
    const std::scoped_lock lock(state.mutex);
    state.blocks.at(data.get()).known.insert(stream.id());
  }
  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex /*device*/) override { return state.stats; }
  void resetAccumulatedStats(c10::DeviceIndex /*device*/) override {}
  void resetPeakStats(c10::DeviceIndex /*device*/) override {}
};

struct Runtime final : c10::impl::DeviceGuardImplInterface {
  static c10::Stream stream(c10::StreamId id) { return c10::Stream(c10::Stream::UNSAFE, the_device, id); }

  c10::DeviceType type() const override { return the_device.type(); }
  c10::DeviceIndex deviceCount() const noexcept override { return 1; }
  c10::Device exchangeDevice(c10::Device /*device*/) const override { return the_device; }
  c10::Device getDevice() const override { return the_device; }
  void setDevice(c10::Device /*device*/) const override {}
  void uncheckedSetDevice(c10::Device /*device*/) const noexcept override {}

  c10::Stream getStream(c10::Device /*device*/) const override { return stream(current_stream); }
  c10::Stream getDefaultStream(c10::Device /*device*/) const override { return stream(0); }
  c10::Stream getStreamFromGlobalPool(c10::Device /*device*/, bool /*urgent*/) const override {
    const std::scoped_lock lock(state.mutex);
    return stream(state.streams.try_emplace(++counters.streams).first->first);
  }
  void recordDataPtrOnStream(const c10::DataPtr& data, const c10::Stream& on) const override {
    static_cast<c10::DeviceAllocator&>(device_memory()).recordStream(data, on);  // NOLINT(*-static-cast-downcast)
  }
  c10::Stream exchangeStream(c10::Stream next) const override {
    return stream(std::exchange(current_stream, next.id()));
  }

  void record(void** event, const c10::Stream& on, c10::DeviceIndex /*device*/,
              c10::EventFlag /*flag*/) const override {
    const std::scoped_lock lock(state.mutex);
    delete static_cast<Event*>(std::exchange(*event, new Event{on.id(), state.tickets}));
  }
  void destroyEvent(void* event, c10::DeviceIndex /*device*/) const noexcept override {
    delete static_cast<Event*>(event);
  }
  void block(void* event, const c10::Stream& /*waiting*/) const override {
    run_copies(*static_cast<Event*>(event), false);
  }
  bool queryEvent(void* event) const override {
    const std::scoped_lock lock(state.mutex);
    const auto [on, ticket] = *static_cast<Event*>(event);
    return state.streams.at(on).empty() || state.streams.at(on).front().ticket > ticket;
  }
  void synchronizeEvent(void* event) const override {
    ++counters.syncs;
    run_copies(*static_cast<Event*>(event), true);
  }
};

struct Listeners final : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*device*/) const override { return true; }
  bool isPinnedPtr(const void* data) const override { return is_pinned(data); }
  c10::Allocator* getPinnedMemoryAllocator() const override {
    static auto* const memory = new PinnedMemory;
    return memory;
  }
};

[[maybe_unused]] const bool registered = [] {
  c10::register_privateuse1_backend("simulated");
  c10::impl::DeviceGuardImplRegistrar(the_device.type(), new Runtime);  // NOLINT(bugprone-unused-raii)
  c10::SetAllocator(the_device.type(), &device_memory());
  at::RegisterPrivateUse1HooksInterface(new Listeners);
  return true;
}();

void queue(const at::Tensor& host, const at::Tensor& source, const at::Tensor& target) {
  const std::scoped_lock lock(state.mutex);
  state.streams.at(current_stream)
      .push_back({++state.tickets,
                  static_cast<char*>(host.data_ptr()),
                  {static_cast<char*>(source.data_ptr()), source.nbytes()},
                  target});
}

}  // namespace

c10::Allocator& device_memory() {
  static auto* const memory = new DeviceMemory;
  return *memory;
}

bool is_pinned(const void* data) {
  const std::scoped_lock lock(state.mutex);
  const auto* place = static_cast<const char*>(data);
  const auto after = state.pinned.upper_bound(place);
  return after != state.pinned.begin() && place < std::prev(after)->first + std::prev(after)->second;
}

void note_use(const at::Tensor& x) {
  const std::scoped_lock lock(state.mutex);
  const auto block = state.blocks.find(x.storage().data_ptr().get());
  if (block != state.blocks.end()) block->second.users.insert(current_stream);
}

void queue_upload(const at::Tensor& host, const at::Tensor& device) { queue(host, host, device); }
void queue_download(const at::Tensor& device, const at::Tensor& host) { queue(host, device, {}); }
void finish_uploads() { run_copies({current_stream, INT64_MAX}, false); }

void wait_for_stream() {
  ++counters.syncs;
  run_copies({current_stream, INT64_MAX}, true);
}

}  // namespace simulated
