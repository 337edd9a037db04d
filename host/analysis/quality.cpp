#include "analysis/quality.hpp"

#include <numeric>

#include "analysis/sample_reader.hpp"
#include "analysis/similarity/numbers.hpp"
#include "data/photo.hpp"
#include "data/plan.hpp"
#include "tasks/quantile.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

/// What one photo's pixels say of its quality, before it is compared with any other.
struct PhotoStatistics {
  bool is_blank = false;
  bool has_bytes = false;  ///< then black is 0 and white 255; other types may have any scale
  float shorter_side = 0;  ///< in the photo's own pixels

  // Quantiles of its grey levels.
  float darkest = 0;
  float shadows = 0;  ///< at 5%
  float lower_quartile = 0;
  float upper_quartile = 0;
  float highlights = 0;  ///< at 99%
  float brightest = 0;

  /// The 4-norm of the grey levels' second differences over that of their first. It is about 1.2 for a step from one
  /// pixel to the next, and falls in inverse proportion as edges widen. Unlike the variance of the Laplacian it does
  /// not depend on contrast, and the fourth power leaves it to the strongest edges, however few they are.
  float sharpness = 0;
};

struct GreyPhoto {
  int64_t height;
  int64_t width;
  std::vector<float> levels;
};

/// Reduced by a whole factor to about the size that a model sees. Between the pixels of a camera's full size there is
/// more noise than detail.
template <class Value>
GreyPhoto grey_photo_of(const Value* values, const PhotoLayout& layout) {
  constexpr int64_t most_side = 512;
  const auto [shorter, longer] = std::minmax(layout.height, layout.width);
  const int64_t factor = std::min((longer + most_side - 1) / most_side, shorter);
  const int64_t colours = layout.channels < 3 ? 1 : 3;
  GreyPhoto grey{.height = layout.height / factor, .width = layout.width / factor};
  grey.levels.resize(grey.height * grey.width);
  const int64_t step = layout.place_of(0, 1);
  for (int64_t channel = 0; channel < colours; ++channel) {
    for (int64_t y = 0; y < grey.height * factor; ++y) {
      const Value* from = values + layout.place_of(channel, y * layout.width);
      for (float& level : std::span(grey.levels).subspan(y / factor * grey.width, grey.width)) {
        for (int64_t i = 0; i < factor; ++i, from += step) level += static_cast<float>(*from);
      }
    }
  }
  for (float& level : grey.levels) level /= static_cast<float>(colours * factor * factor);
  return grey;
}

float sharpness_of(const GreyPhoto& grey) {
  const auto fourth_power = [](double value) { return (value * value) * (value * value); };
  double first = 0;
  double second = 0;
  for (int64_t y = 1; y + 1 < grey.height; ++y) {
    for (int64_t x = 1; x + 1 < grey.width; ++x) {
      const float* level = &grey.levels[(y * grey.width) + x];
      for (const int64_t step : {int64_t{1}, grey.width}) {
        first += fourth_power(level[step] - *level);
        second += fourth_power(level[step] - (2 * *level) + level[-step]);
      }
    }
  }
  return first > 0 ? static_cast<float>(std::pow(second / first, 0.25)) : 0;
}

/// Gives what quantile_of does, but selects only among the levels in one bin of a histogram.
class LevelQuantiles {
 public:
  LevelQuantiles(std::vector<float> levels, float darkest, float brightest) : levels_(std::move(levels)) {
    const double scale = brightest > darkest ? (ends_.size() - 1) / (static_cast<double>(brightest) - darkest) : 0;
    bins_.resize(levels_.size());
    for (size_t i = 0; i < levels_.size(); ++i) {
      const auto bin = static_cast<uint8_t>((static_cast<double>(levels_[i]) - darkest) * scale);
      bins_[i] = static_cast<char>(bin);
      ++ends_[bin];
    }
    std::partial_sum(ends_.begin(), ends_.end(), ends_.begin());
  }

  float at(double share) const {
    const int64_t rank = std::lround(share * static_cast<double>(levels_.size() - 1));
    const int64_t bin = std::ranges::upper_bound(ends_, rank) - ends_.begin();
    const int64_t first = bin > 0 ? ends_[bin - 1] : 0;
    std::vector<float> own(ends_[bin] - first);
    size_t next = 0;
    for (float& level : own) {
      next = bins_.find(static_cast<char>(bin), next);
      level = levels_[next++];
    }
    std::ranges::nth_element(own, own.begin() + (rank - first));
    return own[rank - first];
  }

 private:
  std::vector<float> levels_;
  std::string bins_;                 ///< by level; a string, since searching one is vectorized
  std::array<int32_t, 256> ends_{};  ///< how many levels lie in each bin and below it
};

/// The input must be of rank 2 or 3, and have pixels.
PhotoStatistics measure_photo(const sluice_sample& sample) {
  constexpr size_t most_levels = 10'000;
  const PhotoLayout layout(shape_of(sample.input));
  const bool has_bytes = sample.input.dtype == SLUICE_UINT8;
  const GreyPhoto grey = has_bytes ? grey_photo_of(static_cast<const uint8_t*>(sample.input.data), layout)
                                   : grey_photo_of(finite_numbers(sample.input).data(), layout);
  const size_t stride = (grey.levels.size() / most_levels) | 1U;
  std::vector<float> levels((grey.levels.size() + stride - 1) / stride);
  for (size_t i = 0; i < levels.size(); ++i) levels[i] = grey.levels[i * stride];
  float darkest = INFINITY;
  float brightest = -INFINITY;
  for (const float level : grey.levels) {  // std::minmax would branch at random
    darkest = std::min(darkest, level);
    brightest = std::max(brightest, level);
  }
  const LevelQuantiles quantiles(std::move(levels), darkest, brightest);
  // A frame takes the last two dimensions for the photo's.
  const double side = layout.channels_last ? static_cast<double>(std::min(layout.height, layout.width))
                                           : std::min(sample.frame.photo_height, sample.frame.photo_width);
  return {.is_blank = is_blank_photo(sample.input) || darkest == brightest,
          .has_bytes = has_bytes,
          .shorter_side = static_cast<float>(side),
          .darkest = darkest,
          .shadows = quantiles.at(0.05),
          .lower_quartile = quantiles.at(0.25),
          .upper_quartile = quantiles.at(0.75),
          .highlights = quantiles.at(0.99),
          .brightest = brightest,
          .sharpness = sharpness_of(grey)};
}

/// The limits that a set's own photos give. X-rays are dark and micrographs soft, and none of them is at fault for it.
class QualityLimits {
 public:
  /// None of `photos` is blank, and there is at least one.
  explicit QualityLimits(const std::vector<PhotoStatistics>& photos) {
    const auto quantile = [&](auto measure, double share) {
      std::vector<double> values(photos.size());
      std::ranges::transform(photos, values.begin(), measure);
      return quantile_of(std::move(values), share);
    };
    if (!photos[0].has_bytes) {
      black_ = quantile(&PhotoStatistics::darkest, 0.1);
      white_ = quantile(&PhotoStatistics::brightest, 0.9);
    }
    // A small thing on a plain ground may fill less than the highlights or the shadows, so there its extreme counts.
    const double plain = (white_ - black_) / 25;
    if (quantile(&PhotoStatistics::lower_quartile, 0.5) < black_ + plain) highlights_ = &PhotoStatistics::brightest;
    if (quantile(&PhotoStatistics::upper_quartile, 0.5) > white_ - plain) shadows_ = &PhotoStatistics::darkest;

    // Good photos set the standard, so that it holds even if half are bad.
    usual_light_ = quantile(highlights_, 0.75) - black_;
    usual_shade_ = white_ - quantile(shadows_, 0.25);
    usual_quarter_shade_ = white_ - quantile(&PhotoStatistics::lower_quartile, 0.25);
    least_sharpness_ = std::min(0.65 * quantile(&PhotoStatistics::sharpness, 0.75), 0.85);

    // Tukey's outer fence, on a logarithmic scale, between a third and a half of the median.
    constexpr double never_small = 160;
    const double lower = quantile(&PhotoStatistics::shorter_side, 0.25);
    const double median = quantile(&PhotoStatistics::shorter_side, 0.5);
    const double fence = lower * std::pow(lower / quantile(&PhotoStatistics::shorter_side, 0.75), 3);
    least_side_ = std::min(std::clamp(fence, median / 3, median / 2), never_small);
  }

  /// By issue, the photo's measure over its limit. It has the issue at 1 and below.
  std::array<double, Quality::issue_names.size()> margins_of(const PhotoStatistics& photo) const {
    const double shade = (white_ - photo.*shadows_) / usual_shade_;
    const double quarter_shade = (white_ - photo.lower_quartile) / usual_quarter_shade_;
    // Either even its shadows are pale, or three quarters are burnt out and the rest is paler than usual.
    const bool is_on_white = shadows_ == &PhotoStatistics::darkest;
    const double bright = std::min(shade / 0.45, is_on_white ? HUGE_VAL : std::max(quarter_shade / 0.15, shade / 0.7));
    return {HUGE_VAL, photo.shorter_side / least_side_, (photo.*highlights_ - black_) / (0.35 * usual_light_), bright,
            photo.sharpness / least_sharpness_};
  }

 private:
  double black_ = 0;
  double white_ = 255;
  float PhotoStatistics::* highlights_ = &PhotoStatistics::highlights;
  float PhotoStatistics::* shadows_ = &PhotoStatistics::shadows;
  double usual_light_;          ///< of the highlights, above black
  double usual_shade_;          ///< of the shadows, below white
  double usual_quarter_shade_;  ///< of the lower quartile, below white
  double least_sharpness_;
  double least_side_;
};

void name_issue(Quality::Photo& photo, const PhotoStatistics& measured, const QualityLimits& limits) {
  const std::array margins = limits.margins_of(measured);
  const auto* named = std::ranges::find_if(margins, [](double margin) { return margin <= 1; });
  if (named == margins.end()) named = std::ranges::min_element(margins);
  photo.issue = static_cast<Quality::Issue>(named - margins.begin());
  photo.score = std::clamp(1 - (*named / 2), 0.0, 1.0);
}

}  // namespace

std::string Quality::describe_flagged() const {
  std::map<Issue, int64_t> counts;
  for (const Photo& photo : photos) {
    if (photo.flagged) ++counts[photo.issue];
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [issue, count] : counts)
    parts.push_back(text(count, ' ', issue_names.at(static_cast<size_t>(issue))));
  return parts.empty() ? "none" : joined(parts);
}

Quality judge_quality(const RunReader& run, const ReopenedData& data) {
  const Catalog& catalog = run.catalog();
  if (!has_photos(catalog)) return {.impossible = "its samples are not photos, and only those have a quality to judge"};
  if (data.datasets.empty())
    return {.impossible = "the photos cannot be read again (" + data.failure + "); put them back"};
  std::vector<Quality::Photo> all;
  for (const auto& [split, listed] : catalog.splits) {
    for (const int64_t index : members_of(listed)) all.push_back({.split = split, .index = index});
  }
  std::vector<std::optional<PhotoStatistics>> measured(all.size());
  SampleReader reader(catalog, data);
  reader.for_each(std::ssize(all), [&](int64_t place, Arena& arena) {
    Quality::Photo& photo = all[place];
    const std::optional<SampleReader::Sample> sample = reader.read(photo.split, photo.index, arena);
    if (!sample || sample->input.rank < 2 || sample->input.rank > 3 || bytes_of(sample->input) == 0) return;
    photo.label = sample->label;
    measured[place] = measure_photo(*sample);
  });

  std::vector<PhotoStatistics> with_a_picture;
  for (const std::optional<PhotoStatistics>& photo : measured) {
    if (photo && !photo->is_blank) with_a_picture.push_back(*photo);
  }
  const auto limits = with_a_picture.empty() ? std::nullopt : std::optional(QualityLimits(with_a_picture));
  Quality found{.notes = reader.notes("judged")};
  for (size_t place = 0; place < all.size(); ++place) {
    if (!measured[place]) continue;
    Quality::Photo& photo = found.photos.emplace_back(std::move(all[place]));
    if (measured[place]->is_blank) {
      photo.score = 1;
    } else {
      name_issue(photo, *measured[place], *limits);
    }
    const Curation& edits = run.curation(photo.split);
    if (const auto label = edits.labels.find(photo.index); label != edits.labels.end())
      photo.label = label->second.name;
    photo.flagged = photo.score >= 0.5 && !edits.discarded.contains(photo.index) && !edits.keeps(photo.index);
  }
  std::ranges::stable_sort(found.photos, std::greater(), &Quality::Photo::score);
  return found;
}

}  // namespace sluice
