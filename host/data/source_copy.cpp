// Hands the user's edits to a dataset plugin, for it to write a cleaned copy of itself.
#include <list>

#include "data/source.hpp"

namespace sluice {
namespace {

/// Owns what its sluice_cleaning points at.
class CleaningRequest {
 public:
  CleaningRequest(Source::Copy& copy, const std::vector<std::string>& classes, const std::string& folder);
  CleaningRequest(const CleaningRequest&) = delete;
  CleaningRequest& operator=(const CleaningRequest&) = delete;

  sluice_cleaning cleaning{};

 private:
  std::multimap<int64_t, sluice_change> by_position_;
  std::list<std::vector<const char*>> class_names_;
  std::vector<const sluice_change*> changes_;
};

CleaningRequest::CleaningRequest(Source::Copy& copy, const std::vector<std::string>& classes,
                                 const std::string& folder) {
  const Curation& edits = *copy.edits;
  const auto add = [&](int64_t index, sluice_change change) {
    change.size = sizeof change;
    change.index = copy.source->position_of(index);
    if (change.index >= 0) by_position_.emplace(change.index, change);
  };
  for (const int64_t index : edits.discarded) add(index, {.action = SLUICE_DISCARD_SAMPLE});
  for (const auto& [index, instance] : edits.discarded_instances) {
    if (!is_added_part(instance)) add(index, {.action = SLUICE_DISCARD_INSTANCE, .instance = instance});
  }
  for (const auto& [key, part] : edits.parts) {
    if (part.is_empty() || edits.discarded_instances.contains(key)) continue;
    std::vector<const char*>& names = class_names_.emplace_back();
    if (part.label) names.push_back(classes.at(*part.label).c_str());
    add(key.first, {.action = is_added_part(key.second) ? SLUICE_ADD_INSTANCE : SLUICE_CHANGE_INSTANCE,
                    .instance = key.second,
                    .classes = names.data(),
                    .class_count = std::ssize(names),
                    .values = part.place ? part.place->data() : nullptr,
                    .value_count = part.place ? 4 : 0});
  }
  for (const auto& [index, label] : edits.labels) {
    std::vector<const char*>& names = class_names_.emplace_back();
    for (const std::string& name : label.classes) names.push_back(name.c_str());
    add(index, {.action = SLUICE_RELABEL_SAMPLE,
                .classes = names.data(),
                .class_count = std::ssize(names),
                .values = label.values.data(),
                .value_count = std::ssize(label.values)});
  }
  changes_.reserve(by_position_.size());
  for (const auto& [position, change] : by_position_) changes_.push_back(&change);
  cleaning = {.size = sizeof cleaning,
              .self = &copy,
              .name_path = [](void* self, const char* option,
                              const char* path) { static_cast<Source::Copy*>(self)->paths[option] = path; },
              .folder = folder.c_str(),
              .changes = changes_.data(),
              .change_count = std::ssize(changes_)};
}

}  // namespace

void Source::write_copy(Copy& copy, const std::vector<std::string>& classes, const std::string& folder) {
  const CleaningRequest request(copy, classes, folder);
  const Source& source = *copy.source;
  source.instance_.check(source.table_.write_copy(source.instance_.self(), &request.cleaning));
}

void Source::write_splits(std::span<Copy> copies, const std::vector<std::string>& classes, const std::string& folder) {
  std::list<CleaningRequest> requests;
  std::vector<void*> selves;
  std::vector<const sluice_cleaning*> cleanings;
  for (Copy& copy : copies) {
    selves.push_back(copy.source->instance_.self());
    cleanings.push_back(&requests.emplace_back(copy, classes, folder).cleaning);
  }
  const Source& first = *copies.front().source;
  first.instance_.check(first.table_.write_splits(selves.data(), cleanings.data(), std::ssize(selves)));
}

}  // namespace sluice
