#include "attention.hpp"

#include "kernels/elementwise.hpp"
#include "kernels/matrix.hpp"
#include "kernels/saved.hpp"

namespace packing {

using namespace sluice;
using kernels::Matrix;
using kernels::multiply_here;
using kernels::Values;

namespace {

constexpr int64_t block_rows = 48;

class Heads {
 public:
  explicit Heads(const Tensor& x) : first_(kernels::values_of(x)), width_(x.size(3)), strides_(x.strides()) {}

  int64_t pitch() const { return strides_[2]; }
  Values row(int64_t head, int64_t place) const { return first_ + ((head * strides_[1]) + (place * pitch())); }
  Matrix rows(int64_t head, int64_t place, int64_t count) const { return {row(head, place), count, width_, pitch()}; }

  /// A sample's rows, copied next to each other into `room`.
  Matrix gathered(int64_t head, const Sequence& sequence, float* room) const {
    const Matrix dense{{room, first_.is_bfloat16}, sequence.length(), width_};
    for (int64_t at = 0; at < dense.rows; ++at)
      std::memcpy((dense.data + (at * width_)).data, row(head, sequence.places[at]).data,
                  width_ * (first_.is_bfloat16 ? 2 : 4));
    return dense;
  }

 private:
  Values first_;
  int64_t width_;
  Shape strides_;
};

/// With the heads of one place side by side, as the linear layers around attention have them.
Tensor empty_by_place(const Tensor& like) {
  const Shape shape = like.shape();
  const int64_t pitch = shape[1] * shape[3];
  return Tensor::empty_strided(shape, {shape[2] * pitch, shape[3], pitch, 1}, like.dtype());
}

/// Some queries of one head and one sample, with the keys that any of them sees.
struct Block {
  int64_t head;
  int64_t place;  ///< of the first query
  kernels::Softmax softmax;
  Matrix queries;
  Matrix keys;
  Matrix values;
  int64_t first_sum;  ///< the first key's row among the sums of backward
  float* scores;
  float* gradients;  ///< room for those of the scores
  float* packed;

  Matrix matrix(Values each) const { return {each, softmax.rows, softmax.keys, softmax.pitch}; }

  /// Adds left.transposed() * right to the keys' rows of `sums`.
  void add_to(float* sums, const Matrix& left, const Matrix& right) const {
    float* own = sums + (first_sum * right.columns);
    if (!left.data.is_bfloat16) {
      multiply_here(left.transposed(), right, own, right.columns, packed, true);
      return;
    }
    constexpr int64_t most = kernels::PairCorrelation::most_outputs;
    const kernels::MatrixCorrelation work(left, right, own, true);
    for (int64_t key = 0; key < softmax.keys; key += most) {
      kernels::routines().correlate_pairs(work.correlation, {0, left.rows}, {key, std::min(key + most, softmax.keys)},
                                          {0, right.columns}, packed);
    }
  }
};

/// One call, from forward to backward. A task is one sample in a band of heads that share their keys.
class AttentionCall {
 public:
  AttentionCall(const Attention& given, int threads)
      : query_(given.query),
        key_(given.key),
        value_(given.value),
        layout_(given.layout),
        settings_{.scale = static_cast<float>(given.scale),
                  .is_causal = true,
                  .dropout = kernels::draw_dropout(given.dropout_chance)},
        window_(given.window),
        threads_(threads),
        heads_(query_->size(1)),
        key_heads_(key_->size(1)),
        width_(query_->size(3)),
        bands_(key_heads_ * std::ssize(layout_->sequences) < int64_t{4} * threads ? heads_ : key_heads_) {
    for (const Sequence& sequence : layout_->sequences) {
      starts_.push_back(starts_.back() + sequence.length());
      longest_ = std::max(longest_, sequence.length());
    }
  }

  void forward(const Tensor& output) const {
    const Heads outputs(output);
    in_blocks([](int64_t /*first_sum*/, int64_t /*count*/) {},
              [&](const Block& block) {
                kernels::routines().softmax(block.softmax, block.scores, nullptr);
                multiply_here(block.matrix(block.softmax.weights), block.values, outputs.row(block.head, block.place),
                              outputs.pitch(), block.packed);
              });
  }

  /// Of the query, the key and the value.
  std::array<Tensor, 3> operator()(const Tensor& incoming, const uint8_t* /*wanted*/) const {
    for (const kernels::Saved* saved : {&query_, &key_, &value_}) saved->check("an input of attention");
    const Tensor dy = incoming.strides()[3] == 1 ? incoming : contiguous(incoming);
    std::array gradients{empty_by_place(*query_), empty_by_place(*key_), empty_by_place(*value_)};
    // Each task has sums of its own, also for the keys that it shares with other samples.
    const Tensor room = Tensor::empty({2, bands_ * starts_.back() * width_});
    const std::array sums{room.data<float>(), room.data<float>() + room.size(1)};
    const Heads of_outputs(dy);
    const Heads of_queries(gradients[0]);
    in_blocks(
        [&](int64_t first_sum, int64_t count) {
          for (float* each : sums) std::fill_n(each + (first_sum * width_), count * width_, 0.0F);
        },
        [&](const Block& block) {
          const Matrix of_rows = of_outputs.rows(block.head, block.place, block.softmax.rows);
          multiply_here(of_rows, block.values.transposed(), block.gradients, block.softmax.pitch, block.packed);
          kernels::routines().softmax(block.softmax, block.scores, block.gradients);
          const Matrix of_scores = block.matrix(block.softmax.score_gradients);
          multiply_here(of_scores, block.keys, of_queries.row(block.head, block.place), of_queries.pitch(),
                        block.packed);
          block.add_to(sums[0], of_scores, block.queries);
          block.add_to(sums[1], block.matrix(block.softmax.weights), of_rows);
        });
    const std::array targets{Heads(gradients[1]), Heads(gradients[2])};
    kernels::run_tasks(2 * key_heads_, threads_,
                       [&](int64_t task) { join_sums(sums.at(task % 2), task / 2, targets.at(task % 2)); });
    return gradients;
  }

 private:
  void in_blocks(const auto& begin_task, const auto& visit) const {
    const Heads queries(*query_);
    const Heads keys(*key_);
    const Heads values(*value_);
    const Values type = kernels::values_of(*query_);
    const int64_t most_keys = std::min(longest_, window_ + block_rows);
    const int64_t room = block_rows * (most_keys + 32);
    const int64_t room_to_gather = (longest_ * width_ + 15) / 16 * 16;
    const int64_t room_to_pack = kernels::scratch_for(std::max(most_keys, width_), type);
    // Read from one step earlier in each row, it bars the keys that have left the window.
    std::vector<uint8_t> in_window(window_ < longest_ ? most_keys + (2 * block_rows) : 0, 1);
    std::fill_n(in_window.begin(), in_window.empty() ? 0 : block_rows, 0);
    const int64_t samples = std::ssize(layout_->sequences);
    kernels::run_tasks(bands_ * samples, threads_, [&](int64_t task) {
      const int64_t band = task / samples;
      const Sequence& sequence = layout_->sequences[task % samples];
      const int64_t first_sum = (band * starts_.back()) + starts_[task % samples];
      begin_task(first_sum, sequence.length());
      float* scratch = kernels::scratch((2 * room) + (2 * room_to_gather) + room_to_pack);
      const Matrix own_keys = keys.gathered(band * key_heads_ / bands_, sequence, scratch + (2 * room));
      const Matrix own_values =
          values.gathered(band * key_heads_ / bands_, sequence, scratch + (2 * room) + room_to_gather);
      for (int64_t head = band * heads_ / bands_; head < (band + 1) * heads_ / bands_; ++head) {
        for (int64_t first = sequence.shared; first < sequence.length(); first += block_rows) {
          const int64_t oldest = first - window_ + 1;
          const int64_t first_key = std::max<int64_t>(oldest, 0);
          const int64_t place = sequence.places[first];
          kernels::Softmax softmax = settings_;
          softmax.rows = std::min(block_rows, sequence.length() - first);
          softmax.keys = first + softmax.rows - first_key;
          softmax.pitch = ((softmax.keys + 15) / 16 | 1) * 16;  // an odd number of cache lines
          softmax.first_query = first - first_key;
          softmax.first_index = ((head * layout_->size()) + place) * most_keys;
          softmax.weights = {scratch, type.is_bfloat16};
          softmax.score_gradients = {scratch + room, type.is_bfloat16};
          if (oldest + softmax.rows > 1) {
            softmax.allowed = &in_window[block_rows + first_key - oldest];
            softmax.mask_pitch = -1;
          }
          const Block block{.head = head,
                            .place = place,
                            .softmax = softmax,
                            .queries = queries.rows(head, place, softmax.rows),
                            .keys = {own_keys.data + (first_key * width_), softmax.keys, width_},
                            .values = {own_values.data + (first_key * width_), softmax.keys, width_},
                            .first_sum = first_sum + first_key,
                            .scores = scratch,
                            .gradients = scratch + room,
                            .packed = scratch + (2 * room) + (2 * room_to_gather)};
          multiply_here(block.queries, block.keys.transposed(), block.scores, softmax.pitch, block.packed);
          visit(block);
        }
      }
    });
  }

  /// Adds up what the tasks have for one head of the keys. A shared position belongs to an earlier sample.
  void join_sums(float* sums, int64_t head, const Heads& target) const {
    const int64_t each_band = starts_.back() * width_;
    const int64_t bands = bands_ / key_heads_;
    float* total = sums + (head * bands * each_band);
    for (int64_t band = 1; band < bands; ++band) kernels::add_values(total + (band * each_band), total, each_band);
    for (int64_t sample = std::ssize(layout_->sequences) - 1; sample >= 0; --sample) {
      const Sequence& sequence = layout_->sequences[sample];
      for (int64_t at = 0; at < sequence.length(); ++at) {
        const int64_t place = sequence.places[at];
        const float* own = total + ((starts_[sample] + at) * width_);
        if (at < sequence.shared) {
          kernels::add_values(own, total + ((starts_[layout_->samples[place]] + at) * width_), width_);
        } else {
          kernels::routines().convert(own, target.row(head, place), width_);
        }
      }
    }
  }

  kernels::Saved query_;
  kernels::Saved key_;
  kernels::Saved value_;
  std::shared_ptr<const Layout> layout_;
  kernels::Softmax settings_;
  int64_t window_;
  int threads_;
  int64_t heads_;
  int64_t key_heads_;
  int64_t width_;
  int64_t bands_;
  std::vector<int64_t> starts_{0};  ///< of each sample, if none shared a position, and their end
  int64_t longest_ = 0;
};

}  // namespace

Tensor attend_with_kernels(const Attention& attention, int threads) {
  const AttentionCall work(attention, threads);
  Tensor output = empty_by_place(attention.query);
  work.forward(output);
  attach_backward(std::array{attention.query, attention.key, attention.value}, output, work);
  return output;
}

Tensor attend_with_aten(const Attention& attention) {
  const Device device = attention.query.device();
  std::vector<const Sequence*> sequences;
  Shape own_counts;
  Shape lengths;
  Shape places;
  for (const Sequence& sequence : attention.layout->sequences) {
    if (sequence.own_count() == 0) continue;
    sequences.push_back(&sequence);
    own_counts.push_back(sequence.own_count());
    lengths.push_back(sequence.length());
    places.insert(places.end(), sequence.places.begin(), sequence.places.end());
  }
  const Tensor index = lengths != own_counts ? to(Tensor::copy_of(places), device) : Tensor();
  const auto by_sample = [&](const Tensor& x) {
    return call_all<"aten::split_with_sizes">(index ? to(call<"aten::index_select">(x, 2, index), x.dtype()) : x,
                                              lengths, 2);
  };
  const std::vector<Tensor> keys = by_sample(attention.key);
  const std::vector<Tensor> values = by_sample(attention.value);
  std::vector<Tensor> parts = call_all<"aten::split_with_sizes">(attention.query, own_counts, 2);
  for (size_t i = 0; i < parts.size(); ++i) {
    const int64_t shared = sequences[i]->shared;
    Tensor mask;
    if (shared > 0 || lengths[i] > attention.window) {
      mask = call<"aten::fill_.Scalar">(Tensor::empty({own_counts[i], lengths[i]}, SLUICE_BOOL, device), true);
      mask = call<"aten::triu">(call<"aten::tril">(mask, shared), shared + 1 - std::min(attention.window, lengths[i]));
    }
    parts[i] = call<"aten::scaled_dot_product_attention">(parts[i], keys[i], values[i], mask, attention.dropout_chance,
                                                          !mask, named("scale", attention.scale),
                                                          named("enable_gqa", parts[i].size(1) != keys[i].size(1)));
    parts[i] = call<"aten::transpose.int">(parts[i], 1, 2);
  }
  return call<"aten::transpose.int">(cat(parts, 1), 1, 2);
}

}  // namespace packing
