// Where each sample's positions lie in the one row that holds them all.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

namespace packing {

/// One sample.
struct Sequence {
  /// The place of each of its positions. The first `shared` are an earlier sample's, and the rest follow one another.
  std::vector<int64_t> places;
  int64_t shared = 0;

  int64_t length() const { return std::ssize(places); }
  int64_t own_count() const { return length() - shared; }
};

struct Layout {
  std::vector<Sequence> sequences;
  std::vector<int64_t> samples;    ///< for each place
  std::vector<int64_t> positions;  ///< likewise

  /// A sample shares the longest beginning that it has in common with an earlier one, going by `are_same(one, other,
  /// position)`, which may be empty.
  Layout(const std::vector<int64_t>& lengths, const std::function<bool(int64_t, int64_t, int64_t)>& are_same) {
    for (int64_t sample = 0; sample < std::ssize(lengths); ++sample) {
      Sequence own;
      for (int64_t earlier = 0; are_same && earlier < sample; ++earlier) {
        int64_t common = 0;
        while (common < std::min(lengths[sample], lengths[earlier]) && are_same(sample, earlier, common)) ++common;
        const auto theirs = sequences[earlier].places.begin();
        if (common > own.shared) own = {{theirs, theirs + common}, common};
      }
      for (int64_t position = own.shared; position < lengths[sample]; ++position) {
        own.places.push_back(size());
        samples.push_back(sample);
        positions.push_back(position);
      }
      sequences.push_back(std::move(own));
    }
  }

  int64_t size() const { return std::ssize(positions); }
};

}  // namespace packing
