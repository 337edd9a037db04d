#include "labels.hpp"

#include <nlohmann/json.hpp>
#include <unordered_map>

#include "labels/numbered_classes.hpp"
#include "samples.hpp"

namespace webdataset {

using namespace sluice;

namespace {

/// "007" is a name, and "inf" a word.
std::optional<double> number_in(const std::string& item) {
  double number = 0;
  const auto [end, error] = std::from_chars(item.data(), item.data() + item.size(), number);
  const bool is_code = item.size() > 1 && item[0] == '0' && item[1] != '.';
  const bool is_number = error == std::errc() && end == item.data() + item.size() && std::isfinite(number) && !is_code;
  return is_number ? std::optional(number) : std::nullopt;
}

/// Numbers by their values, and before words.
bool comes_before(const std::string& one, const std::string& other) {
  return std::pair(number_in(one).value_or(HUGE_VAL), std::string_view(one)) <
         std::pair(number_in(other).value_or(HUGE_VAL), std::string_view(other));
}

}  // namespace

Labels::Labels(const std::vector<Index>& indices, const Choice& choice, std::vector<std::string> names)
    : is_named_by_user_(!choice.label.empty()), names_(std::move(names)) {
  if (std::set(names_.begin(), names_.end()).size() != names_.size())
    throw BadInput("\"classes\" has a name twice; make each differ");
  const uint8_t best = best_origin(indices);
  if (best == Index::no_origin) return;
  origin_ = label_origins(choice.label).at(best);
  std::unordered_map<std::string_view, uint32_t> numbers{{"", none}};
  for (const Index& index : indices) {
    for (const Index::Entry& entry : index.entries) {
      if (entry.origin != best) {
        of_sample_.push_back(entry.has_damaged_json != 0 && is_field(origin_) ? damaged : none);
        continue;
      }
      const auto [known, is_new] = numbers.try_emplace(index.labels[entry.label], distinct_.size());
      if (is_new) distinct_.emplace_back(known->first);
      of_sample_.push_back(known->second);
    }
  }
  if (distinct_.size() == damaged + 1) origin_.clear();
  std::set<size_t> widths;
  for (const std::string& label : std::span(distinct_).subspan(damaged + 1)) {
    const Items items = items_of(label);
    has_lists_ |= label.starts_with(item_mark);
    widths.insert(items.size());
    for (const std::string& item : items) {
      const std::optional<double> number = number_in(item);
      are_numbers_ &= number.has_value();
      has_fractions_ |= number && !is_whole(*number);
      are_flags_ &= item == "0" || item == "1";
    }
  }
  width_ = widths.size() == 1 ? *widths.begin() : 0;
  are_flags_ &= width_ > 1;
}

int32_t Labels::likely_task() const {
  if (origin_.empty()) return SLUICE_UNLABELLED;
  if (are_numbers_ && has_fractions_) return SLUICE_REGRESSION;
  if (width_ == 1) return SLUICE_CLASSIFICATION;
  const auto has_one_flag = [](const std::string& label) {
    return label.empty() || std::ranges::count(label, '1') == 1;
  };
  return are_flags_ && std::ranges::all_of(distinct_, has_one_flag) ? SLUICE_CLASSIFICATION : SLUICE_MULTI_LABEL;
}

bool Labels::are_captions() const {
  const auto has_words = [](const std::string& label) { return label.find(' ') != std::string::npos; };
  return origin_ == "txt" && !is_named_by_user_ && 2 * (distinct_.size() - damaged - 1) > of_sample_.size() &&
         std::ranges::any_of(distinct_, has_words);
}

void Labels::require_some(const std::string& path, const std::vector<Index>& indices) const {
  if (!origin_.empty() && !are_captions()) return;
  const char* lack = is_named_by_user_ ? "no sample has that label" : "its photos have no labels";
  throw BadInput(path, ": ", are_captions() ? "its photos have captions, for which Sluice has no task" : lack,
                 R"(; set "label", or audit's --label, to the part of a sample that has the class. The first has )",
                 first_sample_of(indices));
}

Labels::Items Labels::class_names_in(uint32_t label) const {
  if (label <= damaged) return {};
  Items items = items_of(distinct_[label]);
  if (are_flags_) {
    const Items flags = std::exchange(items, {});
    for (size_t number = 0; number < flags.size(); ++number) {
      if (flags[number] == "1") items.push_back(text(number));
    }
  }
  for (std::string& item : items) {
    const std::optional<int64_t> number = as_integer(item);
    // The host asks about a negative one, which may stand for no label.
    if (names_.empty() || number.value_or(0) < 0 || (!number && std::ranges::count(names_, item) > 0)) continue;
    if (!number || *number >= std::ssize(names_))
      throw BadInput("the label \"", item, R"(" is not among "classes", which names 0 to )", names_.size() - 1,
                     "; add it there");
    item = names_[*number];
  }
  return items;
}

std::vector<double> Labels::amounts_in(uint32_t label) const {
  std::vector<double> amounts(width_);
  if (label > damaged)
    std::ranges::transform(items_of(distinct_[label]), amounts.begin(),
                           [](const std::string& item) { return *number_in(item); });
  return amounts;
}

void Labels::list_classes(Dataset& dataset, Spellings spellings, const Items& trained) {
  std::vector<int64_t> uses(distinct_.size());
  for (const uint32_t label : of_sample_) ++uses[label];
  std::map<std::string, int64_t> counts;
  for (uint32_t label = 0; label < distinct_.size(); ++label) {
    for (const std::string& name : class_names_in(label)) counts[name] += uses[label];
  }
  for (size_t number = 0; are_flags_ && names_.empty() && number < width_; ++number) counts.try_emplace(text(number));
  Items spelt = names_;
  for (const auto& [name, count] : counts) {
    if (std::ranges::count(names_, name) == 0) spelt.push_back(name);
  }
  std::sort(spelt.begin() + std::ssize(names_), spelt.end(), comes_before);
  std::vector<int64_t> times;
  for (const std::string& name : spelt) times.push_back(counts[name]);
  const Items meant = unify_spellings(spelt, times, names_.empty() ? spellings : Spellings::keep, trained);
  std::map<std::string_view, int64_t> by_meaning;
  std::map<std::string_view, int64_t> by_spelling;
  for (size_t i = 0; i < spelt.size(); ++i) {
    const auto [known, is_new] = by_meaning.emplace(meant[i], by_meaning.size());
    if (is_new) dataset.classes.push_back(meant[i]);
    by_spelling[spelt[i]] = known->second;
  }
  classes_.assign(distinct_.size(), {});
  for (uint32_t label = 0; label < distinct_.size(); ++label) {
    for (const std::string& name : class_names_in(label)) classes_[label].push_back(by_spelling.at(name));
  }
}

void Labels::describe(Dataset& dataset, int32_t task, Spellings spellings, const Items& trained) {
  dataset.task = task_ = origin_.empty() ? SLUICE_UNLABELLED : task;
  dataset.classes.clear();
  dataset.labels.clear();
  dataset.unlabelled.clear();
  if (task_ == SLUICE_UNLABELLED) return;
  if (task_ != SLUICE_REGRESSION) {
    list_classes(dataset, spellings, trained);
  } else if (!are_numbers_ || width_ == 0) {
    throw BadInput("the labels in \"", origin_,
                   R"(" are not all numbers, or not equally many; correct them, or set "task" to "classification")");
  }
  for (int64_t sample = 0; sample < dataset.count; ++sample) {
    const uint32_t label = of_sample_[sample];
    const bool is_one_class = task_ == SLUICE_CLASSIFICATION;
    if (label == none || (is_one_class && label != damaged && classes_[label].empty()))
      mark_unlabelled(dataset, sample);
    if (!is_one_class) continue;
    if (classes_[label].size() > 1)
      throw BadInput("sample ", dataset.ids[sample],
                     R"( has several classes; set "task" to "multi_label" in a new run)");
    dataset.labels.push_back(classes_[label].empty() ? no_class : classes_[label][0]);
  }
}

void Labels::set_target(const Dataset& dataset, sluice_sample& sample) const {
  if (task_ == SLUICE_UNLABELLED) return;
  const uint32_t label = of_sample_[sample.index];
  if (label == damaged) throw BadInput("its JSON, which has the label, is damaged");
  if (task_ == SLUICE_CLASSIFICATION) {
    sample.target = make_array(&dataset.labels[sample.index], {});
  } else if (task_ == SLUICE_REGRESSION) {
    std::ranges::copy(amounts_in(label), allocate<float>(sample, sample.target, {static_cast<int64_t>(width_)}));
  } else {
    auto* flags = allocate<float>(sample, sample.target, {std::ssize(dataset.classes)});
    std::fill_n(flags, dataset.classes.size(), 0.0F);
    for (const int64_t number : classes_[label]) flags[number] = 1;
  }
}

std::span<const std::byte> Labels::identity(int64_t sample) {
  if (task_ == SLUICE_UNLABELLED || of_sample_[sample] <= damaged) return {};
  if (task_ != SLUICE_REGRESSION) return std::as_bytes(std::span(distinct_[of_sample_[sample]]));
  identified_ = amounts_in(of_sample_[sample]);
  return std::as_bytes(std::span(identified_));
}

std::string Labels::to_json(const Cleaning::Label& label) const {
  Items items;
  for (const double amount : label.values) items.push_back(text(amount));
  if (are_flags_ && task_ != SLUICE_REGRESSION) items.assign(width_, "0");
  for (const std::string& name : label.classes) {
    const bool is_numbered = are_numbers_ && (!names_.empty() || as_integer(name));
    if (are_flags_) {
      items.at(static_cast<size_t>(number_of_class(name, names_))) = "1";
    } else {
      items.push_back(is_numbered ? label_name(number_of_class(name, names_)) : nlohmann::json(name).dump());
    }
  }
  if (!has_lists_ && items.size() == 1) return items[0];
  std::string list;
  for (const std::string& item : items) list += text(list.empty() ? "" : ", ", item);
  return text('[', list, ']');
}

}  // namespace webdataset
