#include "report/curves.hpp"

#include "report/numbers.hpp"

namespace sluice {

void Curves::Stretch::take_in(const Stretch& later) {
  step = later.step;
  sum += later.sum;
  count += later.count;
  if (later.peak > peak) std::tie(peak_step, peak) = std::pair(later.peak_step, later.peak);
}

void Curves::Curve::add(int64_t step, double value) {
  constexpr size_t most_stretches = 300;
  if (!std::isfinite(value)) return;
  latest = value;
  if (stretches.size() == most_stretches && stretches.back().count == width) {
    for (size_t i = 0; i < most_stretches / 2; ++i) {
      stretches[i] = stretches[2 * i];
      stretches[i].take_in(stretches[(2 * i) + 1]);
    }
    stretches.resize(most_stretches / 2);
    width *= 2;
  }
  if (stretches.empty() || stretches.back().count == width) stretches.emplace_back();
  stretches.back().take_in({step, value, 1, step, value});
}

void Curves::add(const Table& rows) {
  const auto* step = rows.at("step").values<int64_t>();
  for (const Column& column : rows.columns) {
    if (column.name == "epoch" || column.name == "step") continue;
    auto curve = std::ranges::find(curves_, column.name, &Curve::name);
    if (curve == curves_.end()) curve = curves_.insert(curve, {.name = column.name});
    for (int64_t i = 0; i < rows.rows; ++i) curve->add(step[i], column.number(i));
  }
  last_step_ = step[rows.rows - 1];
  last_epoch_ = rows.at("epoch").values<int64_t>()[rows.rows - 1];
}

Json Curves::as_json(const std::vector<std::string>& names) const {
  Json all = Json::array();
  for (const Curve& curve : curves_) {
    if (std::ranges::count(names, curve.name) == 0) continue;
    Json points = Json::array();
    for (const Stretch& own : curve.stretches) {
      points.push_back({own.step, rounded(own.sum / static_cast<double>(own.count))});
      if (curve.name == "loss") points.back().insert(points.back().end(), {own.peak_step, rounded(own.peak)});
    }
    all.push_back({{"name", curve.name}, {"points", std::move(points)}});
  }
  return all;
}

std::vector<std::string> Curves::names() const {
  std::vector<std::string> all(curves_.size());
  std::ranges::transform(curves_, all.begin(), &Curve::name);
  return all;
}

double Curves::latest(const std::string& name) const {
  const auto curve = std::ranges::find(curves_, name, &Curve::name);
  return curve != curves_.end() ? curve->latest : NAN;
}

}  // namespace sluice
