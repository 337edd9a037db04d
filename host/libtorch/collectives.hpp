// c10d: a key-value store, collectives, and the Reducer that averages gradients while backward runs.
#pragma once

#include <memory>

#include "backend.hpp"

namespace sluice::backend {

/// Where ranks find each other: a file, or else a TCP store.
struct Rendezvous {
  int rank = 0;
  int rank_count = 1;
  std::string file;
  std::string address;
  int port = 0;
  bool serves_store = false;
  /// Where this rank listens for the others: a network interface if one is named, else an address.
  std::string interface;
  std::string own_address;
};

class Collectives {
 public:
  /// Blocks until every rank has joined. Uses Gloo, and NCCL for tensors on a GPU.
  Collectives(const Rendezvous& rendezvous, Device device);
  Collectives(const Collectives&) = delete;
  Collectives& operator=(const Collectives&) = delete;
  ~Collectives();

  /// In place, on contiguous CPU tensors.
  void sum(const Tensor& tensor);
  void broadcast(const Tensor& tensor, int from);

  /// Adds to a shared counter and returns it. Has a connection of its own, for one other thread to use.
  int64_t add_to_counter(const std::string& key, int64_t amount);

  void average_gradients_of(const std::vector<Tensor>& parameters);
  /// Makes the coming backward pass from `loss` average the gradients over all ranks.
  void average_next_backward(const Tensor& loss);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sluice::backend
