#include "server/query.hpp"

namespace sluice {
namespace {

using Condition = std::function<bool(const Suspect&)>;

Condition in_state(const Grid& grid, const std::string& state) {
  static const std::map<std::string, bool (Grid::*)(const Suspect&) const> states{{"flagged", &Grid::is_flagged},
                                                                                  {"kept", &Grid::is_kept},
                                                                                  {"discarded", &Grid::is_discarded},
                                                                                  {"edited", &Grid::is_edited}};
  if (state == "unflagged") return [&grid](const Suspect& suspect) { return !grid.is_flagged(suspect); };
  if (!states.contains(state)) throw BadInput("unknown state \"", state, '"');
  return [&grid, is = states.at(state)](const Suspect& suspect) { return (grid.*is)(suspect); };
}

std::vector<Condition> conditions_of(const Grid& grid, const Json& query) {
  std::vector<Condition> all;
  const auto given = [&](const char* key) {
    return query.contains(key) && !query[key].is_null() && query[key] != Json("");
  };
  if (given("label")) {
    all.emplace_back([&grid, label = whole_number(query, "label")](const Suspect& suspect) {
      const bool is_proposal = grid.listing().request.of_instances && !suspect.instance;
      return (is_proposal ? suspect.suggested : grid.label_of(suspect)) == label;
    });
  }
  if (given("prediction"))
    all.emplace_back([&grid, wanted = whole_number(query, "prediction")](const Suspect& suspect) {
      return grid.prediction_of(suspect) == wanted;
    });
  if (given("state")) all.push_back(in_state(grid, query["state"]));
  if (given("issue"))
    all.emplace_back([&grid, issue = query["issue"].get<std::string>()](const Suspect& suspect) {
      return grid.detail(suspect, "issue") == issue;
    });
  if (given("search")) {
    const SplitCatalog& split = grid.listing().run->catalog().splits.at(grid.listing().request.split);
    all.emplace_back([&split, part = query["search"].get<std::string>()](const Suspect& suspect) {
      return (split.ids.empty() ? std::to_string(suspect.index) : split.ids[suspect.index]).find(part) !=
             std::string::npos;
    });
  }
  const Json ranges = query.value("ranges", Json::array());
  if (ranges.size() > 16) throw BadInput("a query may have 16 ranges");
  for (const Json& range : ranges) {
    const auto bound = [&](const char* key, double open) {
      return range.value(key, Json()).is_null() ? open : range[key].get<double>();
    };
    all.emplace_back([column = grid.column(range.at("column")), from = bound("from", -HUGE_VAL),
                      to = bound("to", HUGE_VAL)](const Suspect& suspect) {
      const double value = column(suspect);
      return value >= from && value <= to;
    });
  }
  return all;
}

}  // namespace

int64_t whole_number(const Json& object, const char* key, std::optional<int64_t> if_absent) {
  if (if_absent && !object.contains(key)) return *if_absent;
  if (!object.at(key).is_number_integer()) throw BadInput('"', key, "\" must be a whole number");
  return object[key];
}

std::vector<uint32_t> select(const Grid& grid, const Json& query, const Ranking::NumberOf& order) {
  const std::vector<Condition> conditions = conditions_of(grid, query);
  const std::vector<Suspect>& suspects = grid.suspects();
  const float direction = query.value("lowest", false) ? 1 : -1;
  const bool needs_value = query.contains("step") && !query["step"].is_null();
  std::vector<std::pair<float, uint32_t>> keyed;
  std::vector<uint32_t> without_value;
  for (uint32_t place = 0; place < suspects.size(); ++place) {
    const Suspect& suspect = suspects[place];
    const double value = order ? order(suspect) : NAN;
    if (needs_value && std::isnan(value)) continue;
    if (!std::ranges::all_of(conditions, [&](const Condition& holds) { return holds(suspect); })) continue;
    if (std::isnan(value)) {
      without_value.push_back(place);
    } else {
      keyed.emplace_back(direction * static_cast<float>(value), place);
    }
  }
  std::ranges::sort(keyed);
  std::vector<uint32_t> places;
  places.reserve(keyed.size() + without_value.size());
  for (const auto& [key, place] : keyed) places.push_back(place);
  places.insert(places.end(), without_value.begin(), without_value.end());
  return places;
}

Ranking::NumberOf losses_at(int64_t step, const StoredRows& rows, const std::string& table) {
  if (!rows.has_columns(table, {"loss"})) throw BadInput("to see a step's samples, record the signal \"loss\"");
  std::map<std::pair<int64_t, std::optional<int64_t>>, double> losses;
  std::vector<bool> is_in_step;
  rows.scan_step(
      std::clamp<int64_t>(step, 0, INT64_MAX - 1), table, {"index", "instance", "loss"}, [&](const Table& found) {
        const Column* instance = found.find("instance");
        for (int64_t i = 0; i < found.rows; ++i) {
          const int64_t index = found.at("index").values<int64_t>()[i];
          const double loss = found.at("loss").number(i);
          losses[{index, instance != nullptr ? std::optional(instance->values<int64_t>()[i]) : std::nullopt}] =
              std::isnan(loss) ? HUGE_VAL : loss;
          is_in_step.resize(std::max<size_t>(is_in_step.size(), index + 1));
          is_in_step[index] = true;
        }
      });
  return [losses = std::move(losses), is_in_step = std::move(is_in_step)](const Suspect& suspect) -> double {
    if (suspect.index >= std::ssize(is_in_step) || !is_in_step[suspect.index]) return NAN;
    const auto found = losses.find({suspect.index, suspect.instance});
    return found != losses.end() ? found->second : NAN;
  };
}

}  // namespace sluice
