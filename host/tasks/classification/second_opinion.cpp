#include "tasks/classification/second_opinion.hpp"

#include <sluice/data.hpp>

#include "tasks/classification/kernel_ridge.hpp"
#include "tasks/classification/neighbour_labels.hpp"

namespace sluice {
namespace {

constexpr int64_t least_points = 32;
/// Narrower embeddings are a table's columns, in which a row's length matters and a boundary may wind.
constexpr int64_t least_width_of_features = 32;
/// The vote follows how the samples cluster, where the ridge would follow a mistake that people make often.
constexpr double weight_of_vote = 0.3;

struct Member {
  const float* embedding;
  int32_t label;
  int64_t index;  ///< -1 for one that only helps
};

void add_members(std::vector<Member>& members, const Embeddings& embeddings, const ClassHistories& histories,
                 const Evidence& evidence, bool only_helps) {
  const int64_t width = embeddings.values.size(1);
  const float* embedding = embeddings.values.data<float>();
  for (const int64_t index : embeddings.indices) {
    const int32_t label = histories.samples.empty() ? -1 : histories.samples.at(index).label();
    if (label >= 0 && !evidence.discarded.contains(index))
      members.push_back({embedding, label, only_helps ? -1 : index});
    embedding += width;
  }
}

void normalize(const Tensor& points) {
  call<"aten::sub_.Tensor">(points, mean(points, 0));
  const int dimension = points.size(1) >= least_width_of_features ? 1 : 0;
  const Tensor lengths = call<"aten::linalg_vector_norm">(points, 2, Shape{dimension}, true);
  const double wanted = dimension == 1 ? 1 : std::sqrt(static_cast<double>(points.size(0)));
  call<"aten::div_.Tensor">(points, call<"aten::clamp_min">(lengths / wanted, 1e-6));
}

struct Panel {
  LabelledPoints all;
  std::vector<int64_t> indices;  ///< each row's position in the dataset that is judged, or -1
};

std::optional<Panel> gather_panel(const Evidence& evidence, const ClassHistories& histories) {
  const std::optional<Embeddings> own = evidence.embeddings();
  if (!own) return {};
  const int64_t width = own->values.size(1);
  std::vector<Member> members;
  add_members(members, *own, histories, evidence, false);
  const std::optional<Embeddings> helping = evidence.training ? evidence.training->embeddings() : std::nullopt;
  if (helping && helping->values.size(1) == width)
    add_members(members, *helping, read_class_histories(*evidence.training), *evidence.training, true);
  const int64_t count = std::ssize(members);
  if (count < least_points) return {};

  Panel panel{{Tensor::empty({count, width}), Tensor::empty({count}, SLUICE_INT64), evidence.labelling.class_count()}};
  auto* points = panel.all.points.data<float>();
  auto* labels = panel.all.labels.data<int64_t>();
  Random random(0);
  for (int64_t row = 0; row < count; ++row) {
    std::swap(members[row], members[row + random.below(count - row)]);
    std::copy_n(members[row].embedding, width, points + (row * width));
    labels[row] = members[row].label;
    panel.indices.push_back(members[row].index);
  }
  normalize(panel.all.points);
  return panel;
}

KernelRidge best_ridge(const LabelledPoints& all) {
  KernelRidge best(all, 1);
  if (all.points.size(1) >= least_width_of_features) return best;
  for (const double narrowness : {4, 16, 64}) {
    KernelRidge narrower(all, narrowness);
    if (narrower.error() >= best.error()) break;
    best = std::move(narrower);
  }
  return best;
}

/// `probabilities` has one for each class.
Shares strongest_shares(std::span<const float> probabilities, int32_t label) {
  std::vector<Share> all;
  for (int32_t c = 0; const float probability : probabilities) all.push_back({c++, probability});
  std::swap(all[0], all[label]);
  Shares shares{all[0]};
  std::ranges::partial_sort_copy(std::span(all).subspan(1), std::span(shares).subspan(1), std::greater(),
                                 &Share::probability, &Share::probability);
  return shares;
}

}  // namespace

std::optional<SecondOpinion> judge_by_embeddings(const Evidence& evidence, const ClassHistories& histories) {
  constexpr int64_t rows_at_once = 4096;
  const std::optional<Panel> panel = gather_panel(evidence, histories);
  if (!panel) return {};
  const auto& [all, indices] = *panel;
  std::vector<bool> is_asked;
  is_asked.reserve(indices.size());
  for (const int64_t index : indices) is_asked.push_back(index >= 0);
  SecondOpinion opinion{std::vector<Shares>(evidence.count), error_rate_among_twins(all, is_asked)};

  const KernelRidge ridge = best_ridge(all);
  for (int64_t first = 0; first < all.rows(); first += rows_at_once) {
    const LabelledPoints block = all.stretch(first, rows_at_once);
    const Tensor probabilities = contiguous((ridge.probabilities(block) * (1 - weight_of_vote)) +
                                            (neighbours_vote(all, first, rows_at_once) * weight_of_vote));
    const std::span values(probabilities.data<float>(), probabilities.numel());
    for (int64_t i = 0; i < block.rows(); ++i) {
      if (const int64_t index = indices[first + i]; index >= 0)
        opinion.shares[index] =
            strongest_shares(values.subspan(i * all.classes, all.classes), histories.samples[index].label());
    }
  }
  return opinion;
}

}  // namespace sluice
