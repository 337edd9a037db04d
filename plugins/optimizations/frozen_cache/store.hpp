// What the front gave for each sample, as one log of bytes that a checkpoint can take as it is.
#pragma once

#include <map>

#include "digests.hpp"

namespace frozen {

/// How one of the front's results is kept for a sample.
struct Part {
  enum Form : int32_t {
    whole,
    tokens,     ///< its first dimension is cut to the sample's length
    token_mean  ///< it is averaged over that length
  };
  sluice_dtype dtype;
  Form form;
  int64_t rank;
  std::array<int64_t, SLUICE_MAX_RANK> shape;

  bool operator==(const Part&) const = default;
};

class Store {
 public:
  size_t count() const { return places_.size(); }
  /// With about what the index takes.
  size_t bytes() const { return end_ + (count() * index_bytes); }
  /// The log and then `trailer`, until the next change.
  std::string_view log_with(std::string_view trailer) {
    log_.resize(end_);
    return log_ += trailer;
  }

  /// Null if it has none.
  const char* find(const Digest& digest) const {
    const auto found = places_.find(digest);
    return found != places_.end() ? log_.data() + found->second : nullptr;
  }

  /// False if that would take it past `budget`.
  bool add(const Digest& digest, std::string_view values, size_t budget = SIZE_MAX) {
    const Header header{digest, values.size()};
    if (bytes() + index_bytes + sizeof header + values.size() > budget) return false;
    log_.resize(end_);
    log_.append(reinterpret_cast<const char*>(&header), sizeof header);
    places_[digest] = log_.size();
    log_ += values;
    end_ = log_.size();
    return true;
  }

  /// Takes as much of another's log as fits.
  void load(std::string_view log, size_t budget) {
    log_.reserve(std::min(log.size(), budget) + 4096);
    for (Header header{}; !log.empty(); log.remove_prefix(sizeof header + header.size)) {
      if (log.size() >= sizeof header) std::memcpy(&header, log.data(), sizeof header);
      if (log.size() < sizeof header || log.size() - sizeof header < header.size)
        throw sluice::Error("the saved state has the wrong size");
      add(header.digest, log.substr(sizeof header, header.size), budget);
    }
  }

 private:
  struct Header {
    Digest digest;
    uint64_t size;
  };
  static constexpr size_t index_bytes = 64;

  std::string log_;
  size_t end_ = 0;
  std::map<Digest, size_t> places_;
};

}  // namespace frozen
