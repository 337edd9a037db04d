#include "run/position.hpp"

#include "run/label_version.hpp"

namespace sluice {
namespace {

Figures figures_from(const Json& object) {
  Figures figures;
  for (const auto& item : object.items()) {
    if (item.key() != "epoch" && item.key() != "step" && item.key() != "val_labels")
      figures.emplace_back(item.key(), item.value().is_null() ? NAN : item.value().get<double>());
  }
  return figures;
}

EpochRecord epoch_from(const Json& record) {
  return {record.at("epoch"), record.at("step"), figures_from(record), validation_labels_in(record)};
}

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SchedulePlan, steps, epochs, first_step, done_before)

Json as_json(const Figures& figures) {
  Json object = Json::object();
  for (const auto& [name, value] : figures) object[name] = value;
  return object;
}

Json as_json(const EpochRecord& record) {
  Json object{{"epoch", record.epoch}, {"step", record.step}};
  object.update(as_json(record.figures));
  if (record.validation_labels.is_edited()) object["val_labels"] = as_json(record.validation_labels);
  return object;
}

Json as_json(const Position& position) {
  Json stored{{"epoch", position.epoch},
              {"cursor", position.cursor},
              {"step", position.step},
              {"epoch_first_step", position.epoch_first_step},
              {"epoch_loss_sum", position.epoch_loss_sum},
              {"epoch_samples", position.epoch_samples},
              {"edit_entries", position.edit_entries},
              {"plan", position.plan},
              {"history", Json::array()},
              {"by_class", Json::array()},
              {"best_epoch", position.best_epoch},
              {"first_contender", position.first_contender},
              {"contenders_end", position.contenders_end},
              {"rows", position.rows}};
  for (const EpochRecord& record : position.history) stored["history"].push_back(as_json(record));
  for (const Figures& figures : position.by_class) stored["by_class"].push_back(as_json(figures));
  if (position.best_again) stored["best_again"] = as_json(*position.best_again);
  return stored;
}

// A key that is read with a fallback came after the first release.
Position position_from(const Json& stored) {
  Position position{.epoch = stored.at("epoch"),
                    .cursor = stored.at("cursor"),
                    .step = stored.at("step"),
                    .epoch_first_step = stored.at("epoch_first_step"),
                    .epoch_loss_sum = stored.at("epoch_loss_sum"),
                    .epoch_samples = stored.at("epoch_samples"),
                    .edit_entries = stored.at("edit_entries"),
                    .plan = stored.value("plan", SchedulePlan()),
                    .best_epoch = stored.at("best_epoch"),
                    .first_contender = stored.value("first_contender", int64_t{0}),
                    .rows = stored.at("rows")};
  for (const Json& record : stored.at("history")) position.history.push_back(epoch_from(record));
  if (stored.contains("best_again")) position.best_again = epoch_from(stored["best_again"]);
  for (const Json& figures : stored.value("by_class", Json::array()))
    position.by_class.push_back(figures_from(figures));
  position.contenders_end = stored.value("contenders_end", position.best_epoch >= 0 ? position.epoch : 0);
  return position;
}

}  // namespace sluice
