// Batches, and streams of them.
#pragma once

#include <memory>

#include "tensor.hpp"

namespace sluice {

inline Tensor slot(const sluice_batch& batch, int index) { return Tensor::borrow(batch.slots[index]); }

inline void set_slot(sluice_batch& batch, int index, Tensor tensor) {
  Tensor::take(std::exchange(batch.slots[index], tensor.release()));
}

/// The slot of a batch's input number `index`.
inline int input_slot(int64_t index) {
  return index == 0 ? SLUICE_INPUTS : static_cast<int>(SLUICE_MORE_INPUTS + index - 1);
}

/// A batch that releases its tensors.
struct Batch : sluice_batch {
  Batch() : sluice_batch{} {}
  Batch(const Batch&) = delete;
  Batch(Batch&& other) noexcept : sluice_batch(other.release()) {}
  Batch& operator=(const Batch&) = delete;
  Batch& operator=(Batch&& other) noexcept {
    std::swap(slots, other.slots);
    return *this;
  }
  ~Batch() {
    for (sluice_tensor* tensor : slots) Tensor::take(tensor);
  }

  Tensor operator[](int index) const { return slot(*this, index); }
  int64_t size() const { return slots[SLUICE_INDICES] != nullptr ? (*this)[SLUICE_INDICES].size(0) : 0; }
  sluice_batch release() { return std::exchange(static_cast<sluice_batch&>(*this), sluice_batch{}); }
};

/// Owns a sluice_stream.
class Stream {
 public:
  Stream() = default;
  /// Takes what `stream` holds and leaves it empty.
  explicit Stream(sluice_stream& stream) : raw_(std::exchange(stream, sluice_stream{})) {}
  Stream(const Stream&) = delete;
  Stream(Stream&& other) noexcept : raw_(other.release()) {}
  Stream& operator=(const Stream&) = delete;
  Stream& operator=(Stream&& other) noexcept {
    std::swap(raw_, other.raw_);
    return *this;
  }
  ~Stream() {
    if (raw_.release != nullptr) raw_.release(raw_.self);
  }

  /// False at the end.
  bool next(Batch& batch) const {
    batch = Batch();
    int32_t ended = 0;
    check(raw_.next(raw_.self, &batch, &ended));
    return ended == 0;
  }
  /// Where a C function may put, or swap, the stream.
  sluice_stream* address() { return &raw_; }
  sluice_stream release() { return std::exchange(raw_, sluice_stream{}); }

 private:
  sluice_stream raw_{};
};

/// A stream that pulls from a new `Source`, which has `bool next(Batch&)`.
template <class Source, class... Args>
sluice_stream make_stream(Args&&... args) {
  const auto next = [](void* self, sluice_batch* out, int32_t* ended) {
    return guard([&] {
      Batch batch;
      *ended = static_cast<Source*>(self)->next(batch) ? 0 : 1;
      *out = batch.release();
    });
  };
  return {new Source(std::forward<Args>(args)...), next, [](void* self) { delete static_cast<Source*>(self); }};
}

}  // namespace sluice
