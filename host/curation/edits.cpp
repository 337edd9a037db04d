#include "curation/edits.hpp"

#include <sluice/csv.hpp>
#include <sluice/tensor.hpp>

#include "files/csv_writer.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

constexpr size_t max_file_bytes = size_t{256} << 20U;

std::optional<double> parse_number(std::string_view word) {
  if (word.starts_with('+')) word.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  return error == std::errc() && end == word.data() + word.size() && std::isfinite(number) ? std::optional(number)
                                                                                           : std::nullopt;
}

/// Takes a decimal comma too, unless it could be a thousands separator.
double require_number(std::string word, const char* what) {
  const std::string typed = word;
  if (const size_t comma = word.find(','); comma != std::string::npos) {
    if (word.size() - comma == 4 && !word.starts_with("0,"))
      throw BadInput(what, " \"", typed, "\" is ambiguous; write it like 1234.5");
    word[comma] = '.';
  }
  const std::optional<double> number = parse_number(word);
  if (!number || std::abs(*number) > 1e38) throw BadInput(what, " \"", typed, "\" is not a number; write it like 0.5");
  return *number;
}

/// "007" and "7.0" as "7". Never through a double, which would run long ids together.
std::string plain_integer(const std::string& word) {
  const size_t point = std::min(word.find('.'), word.size());
  if (point == 0 || word.find_first_not_of("0123456789") < point ||
      word.find_first_not_of('0', point + 1) != std::string::npos)
    return word;
  const size_t first = std::min(word.find_first_not_of('0'), point - 1);
  return word.substr(first, point - first);
}

std::string loosened(std::string word) {
  std::ranges::replace(word, '\\', '/');
  return plain_integer(lower_case(trimmed(word)));
}

std::optional<int64_t> parse_integer(const std::string& word) {
  const std::string digits = plain_integer(word);
  int64_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(number) : std::nullopt;
}

}  // namespace

Editor::Names::Names(const std::vector<std::string>& names) {
  for (int64_t i = 0; i < std::ssize(names); ++i) {
    exact_[names[i]] = i;
    const auto [entry, is_new] = loose_.emplace(loosened(names[i]), i);
    if (!is_new) entry->second = -1;
  }
}

std::optional<int64_t> Editor::Names::find(const std::string& typed) const {
  const bool was_defused = typed.starts_with('\'') && defused(typed.substr(1)) == typed;
  for (const std::string& name : {was_defused ? typed.substr(1) : typed, typed}) {
    if (exact_.contains(name)) return exact_.at(name);
  }
  const auto loose = loose_.find(loosened(typed));
  return loose != loose_.end() && loose->second >= 0 ? std::optional(loose->second) : std::nullopt;
}

Editor::Editor(const Catalog& catalog) : catalog_(catalog), samples_(catalog.train().ids), classes_(catalog.classes) {}

int64_t Editor::find_sample(const std::string& id) const {
  const SplitCatalog& train = catalog_.train();
  const int64_t index = (train.ids.empty() ? parse_integer(id) : samples_.find(id)).value_or(-1);
  if (index < 0 || index >= train.count) {
    throw BadInput("unknown sample \"", id, "\"; use ids as sluice suspects prints them, such as ",
                   train.id(train.member(0)), " (in a spreadsheet, keep that column as text)");
  }
  return index;
}

int64_t Editor::find_instance(int64_t sample, const std::string& id) const {
  const SplitCatalog& train = catalog_.train();
  if (train.instance_offsets.empty()) throw BadInput("this dataset lists no instances; leave the instance empty");
  std::vector<std::string> own;
  for (int64_t i = train.instance_offsets[sample]; i < train.instance_offsets[sample + 1]; ++i)
    own.push_back(train.instance_name(train.instance_ids[i]));
  const std::optional<int64_t> place = Names(own).find(id);
  if (!place) throw BadInput("unknown instance \"", id, "\"; this sample has ", own);
  return train.instance_ids[train.instance_offsets[sample] + *place];
}

std::string Editor::relabel(int64_t sample, const std::string& value, Curation& curation) const {
  if (element_count(catalog_.target.shape) != 1)
    throw BadInput("relabel needs one label per sample; discard it instead");
  if (catalog_.task == SLUICE_REGRESSION) return text(curation.labels[sample] = require_number(value, "the label"));
  const std::optional<int64_t> label = classes_.find(value);
  if (!label) throw BadInput("unknown class \"", value, "\"; ", suggestion(value, catalog_.classes));
  curation.labels[sample] = static_cast<double>(*label);
  return catalog_.classes[*label];
}

Edit Editor::apply(const Edit& edit, Curation& curation) const {
  const std::vector<std::string> actions{"discard", "restore", "relabel", "weight"};
  const int64_t sample = find_sample(edit.sample);
  Edit exact{catalog_.train().id(sample), lower_case(edit.action), "", ""};
  if (std::ranges::count(actions, exact.action) == 0)
    throw BadInput("unknown action \"", edit.action, "\"; ", suggestion(edit.action, actions));
  const bool takes_value = exact.action == "relabel" || exact.action == "weight";
  const bool value_is_instance = catalog_.task == SLUICE_SEGMENTATION && !takes_value && edit.instance.empty();
  if (const std::string& instance = value_is_instance ? edit.value : edit.instance; !instance.empty()) {
    if (takes_value) throw BadInput("a single instance can only be discarded or restored; leave the instance empty");
    const std::pair key(sample, find_instance(sample, instance));
    exact.instance = catalog_.train().instance_name(key.second);
    exact.action == "discard" ? void(curation.discarded_instances.insert(key))
                              : void(curation.discarded_instances.erase(key));
  } else if (exact.action == "discard") {
    curation.discarded.insert(sample);
  } else if (exact.action == "restore") {
    curation.discarded.erase(sample);
    curation.labels.erase(sample);
    curation.weights.erase(sample);
    auto& instances = curation.discarded_instances;
    instances.erase(instances.lower_bound({sample, INT64_MIN}), instances.upper_bound({sample, INT64_MAX}));
  } else if (exact.action == "relabel") {
    exact.value = relabel(sample, edit.value, curation);
  } else {
    const double weight = require_number(edit.value, "the weight");
    if (weight < 0) throw BadInput("the weight ", edit.value, " is negative; use 0 or more");
    curation.weights[sample] = static_cast<float>(weight);
    exact.value = text(weight);
  }
  return exact;
}

std::vector<Edit> read_edits_file(const fs::path& file, const Catalog& catalog) {
  const std::string contents = read_text_file(file, max_file_bytes);
  CsvReader reader(contents, file, "action");
  if (reader.find("sample") < 0 || reader.find("action") < 0) {
    throw BadInput(reader.place(), ": the header must have the columns sample, action and value, but has ",
                   reader.header());
  }
  const std::array columns{reader.find("sample"), reader.find("action"), reader.find("value"), reader.find("instance")};
  const Editor editor(catalog);
  const std::vector<int64_t>& members = catalog.train().members;
  std::vector<Edit> edits;
  for (std::vector<std::string_view> cells; reader.next(cells);) {
    const auto cell = [&](int i) {
      return std::string(columns[i] >= 0 && columns[i] < std::ssize(cells) ? cells[columns[i]] : "");
    };
    if (cell(1).empty() && cell(2).empty()) continue;  // a suspect that was left alone
    Curation trial;
    edits.push_back(within(reader.place(), [&] { return editor.apply({cell(0), cell(1), cell(2), cell(3)}, trial); }));
    if (!members.empty() && !std::ranges::binary_search(members, editor.find_sample(cell(0)))) {
      warn(reader.place(), ": sample ", cell(0), " is held out for validation, where edits have no effect");
    }
  }
  return edits;
}

}  // namespace sluice
