#include "data/overlap.hpp"

#include <unordered_set>

#include "data/fingerprint.hpp"
#include "terminal/messages.hpp"

namespace sluice {

void require_separate_splits(const DataSettings& settings, const Source& training, const Source& validation) {
  if (settings.val->plugin->find_option("split") == nullptr) return;
  if (settings.val->options == settings.train.options) {
    warn(validation.place(), ": is the training set, so its figures say nothing about new data");
    return;
  }
  if (!reads_files(training, training.info().count) || !reads_files(validation, validation.info().count)) return;
  const auto files_of = [](const Source& source) {
    std::unordered_set<std::string> files;
    for (int64_t index = 0; index < source.info().count; ++index) {
      if (const char* file = source.identify(index).file) files.insert(file);
    }
    return files;
  };
  const std::unordered_set<std::string> trained = files_of(training);
  const std::unordered_set<std::string> validated = files_of(validation);
  const bool has_file_for_each = std::ssize(validated) == validation.info().count;
  if (!has_file_for_each ||
      !std::ranges::all_of(validated, [&](const std::string& file) { return trained.contains(file); }))
    return;
  throw BadInput(validation.place(), ": all of its samples are trained on, such as ", validation.identify(0).file,
                 R"(; give data.train and data.val each a "split" of its own, or hold some out, as with "val": 0.2)");
}

}  // namespace sluice
