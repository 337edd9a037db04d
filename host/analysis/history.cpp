#include "analysis/history.hpp"

namespace sluice {
namespace {

void add_class_rows(const Table& rows, int64_t classes, std::vector<ClassHistory>& histories) {
  const auto whole = [&](const char* name) { return rows.at(name).values<int32_t>(); };
  const auto real = [&](const char* name) { return rows.at(name).values<float>(); };
  const auto* index = rows.at("index").values<int64_t>();
  const std::array labels{whole("label"), whole("rival"), whole("second_rival")};
  const std::array shares{real("confidence"), real("rival_confidence"), real("second_rival_confidence")};
  const auto [prediction, margin, el2n] = std::tuple(whole("prediction"), real("margin"), real("el2n"));
  for (int64_t i = 0; i < rows.rows; ++i) {
    // A model may have more outputs than the data has classes.
    const auto share = [&](size_t k) { return labels[k][i] < classes ? Share{labels[k][i], shares[k][i]} : Share{}; };
    if (std::isnan(shares[0][i])) continue;
    histories.at(index[i]).add({share(0), {share(1), share(2)}, prediction[i] == labels[0][i], margin[i], el2n[i]});
  }
}

}  // namespace

void LossHistory::add(int64_t epoch, double loss) {
  if (std::isnan(loss)) return;
  sum_ += static_cast<double>(epoch + 1) * loss;
  weight_ += static_cast<double>(epoch + 1);
}

void ClassHistory::add(const Row& row) {
  if (row.own.label != label()) *this = {};
  sums_[0] = {row.own.label, sums_[0].probability + row.own.probability};
  for (const Share& rival : row.rivals) {
    if (rival.label < 0 || rival.label == label()) continue;
    const std::span others = std::span(sums_).subspan(1);
    if (const auto known = std::ranges::find(others, rival.label, &Share::label); known != others.end()) {
      known->probability += rival.probability;
    } else if (Share& least = *std::ranges::min_element(others, {}, &Share::probability);
               least.probability <= rival.probability) {
      least = rival;
    }
  }
  ++rows_;
  forgotten_ += is_learnt_ && !row.is_right ? 1 : 0;
  is_learnt_ = row.is_right;
  was_learnt_ |= row.is_right;
  margin_ += row.margin;
  el2n_ += row.el2n;
  const double surprise = row.own.probability - confidence_;  // Welford's update
  confidence_ += surprise / rows_;
  deviations_ += surprise * (row.own.probability - confidence_);
}

ClassHistory::Shares ClassHistory::mean_shares() const {
  Shares means = sums_;
  for (Share& share : means) share.probability /= static_cast<float>(rows_);
  return means;
}

const std::vector<std::string>& classification_columns() {
  static const std::vector<std::string> names{"label",        "prediction",       "rival",
                                              "second_rival", "confidence",       "margin",
                                              "el2n",         "rival_confidence", "second_rival_confidence"};
  return names;
}

bool has_columns(const StoreReader& store, const std::string& table, const std::vector<std::string>& names) {
  const std::vector<ColumnType> present = store.layout(table).columns;
  return std::ranges::all_of(
      names, [&](const std::string& name) { return std::ranges::count(present, name, &ColumnType::name) > 0; });
}

SampleHistories read_sample_histories(const StoreReader& store, const Catalog& catalog) {
  const bool classified = has_columns(store, "samples/train", classification_columns());
  SampleHistories all{std::vector<LossHistory>(catalog.train().count),
                      std::vector<ClassHistory>(classified ? catalog.train().count : 0)};
  std::vector<std::string> wanted = classification_columns();
  wanted.insert(wanted.end(), {"index", "loss"});
  const auto add = [&](const Table& rows) {
    if (classified) add_class_rows(rows, std::ssize(catalog.classes), all.classes);
    const Column* loss = rows.find("loss");
    const auto [index, epoch] = std::pair(rows.at("index").values<int64_t>(), rows.at("epoch").values<int64_t>());
    for (int64_t i = 0; loss != nullptr && i < rows.rows; ++i) all.losses.at(index[i]).add(epoch[i], loss->number(i));
  };
  store.scan("samples/train", add, wanted);
  return all;
}

std::vector<std::array<float, 2>> read_latest_values(const StoreReader& store, const Catalog& catalog) {
  static const std::vector<std::string> wanted{"index", "label", "prediction"};
  if (catalog.task != SLUICE_REGRESSION || !has_columns(store, "samples/train", wanted)) return {};
  std::vector<std::array<float, 2>> latest(catalog.train().count, {NAN, NAN});
  const auto add = [&](const Table& rows) {
    const auto* index = rows.at("index").values<int64_t>();
    const auto [label, prediction] = std::pair(&rows.at("label"), &rows.at("prediction"));
    for (int64_t i = 0; i < rows.rows; ++i) {
      if (!std::isnan(label->number(i)))
        latest.at(index[i]) = {static_cast<float>(label->number(i)), static_cast<float>(prediction->number(i))};
    }
  };
  store.scan("samples/train", add, wanted);
  return latest;
}

InstanceHistories read_instance_histories(const StoreReader& store) {
  InstanceHistories all;
  const auto add = [&](const Table& rows) {
    const auto whole = [&](const char* name) { return rows.at(name).values<int64_t>(); };
    const auto [index, instance, epoch] = std::tuple(whole("index"), whole("instance"), whole("epoch"));
    const auto [loss, iou] = std::pair(rows.at("loss").values<float>(), rows.at("iou").values<float>());
    const auto* label = rows.at("label").values<int32_t>();
    for (int64_t i = 0; i < rows.rows; ++i) {
      if (std::isnan(loss[i])) continue;
      InstanceHistory& history = all[{index[i], instance[i]}];
      history.label = label[i];
      history.loss.add(epoch[i], loss[i]);
      history.iou = iou[i];
    }
  };
  store.scan("instances/train", add, {"index", "instance", "label", "loss", "iou"});
  return all;
}

}  // namespace sluice
