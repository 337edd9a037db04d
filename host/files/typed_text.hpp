// Numbers and names as people type them, and as spreadsheets save them again.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace sluice {

std::optional<double> parse_number(std::string_view word);
/// Takes a decimal comma too, unless it could be a thousands separator. `what` names the number in errors.
double require_number(std::string word, const char* what);
/// Takes "007" and "7.0" too.
std::optional<int64_t> parse_integer(const std::string& word);

/// Such as "train-*.parquet" or "{000..127}.tar". Only the dataset knows which files it stands for.
inline bool may_be_pattern(std::string_view path) { return path.find_first_of("*?[{") != std::string_view::npos; }

/// Finds a name exactly, or else as a spreadsheet may have changed it, if only one name fits.
class NameFinder {
 public:
  /// `names` must outlive it.
  explicit NameFinder(const std::vector<std::string>& names) : names_(names) {}
  std::optional<int64_t> find(const std::string& typed);

 private:
  std::optional<int64_t> find_exact(std::string_view name);
  std::optional<int64_t> find_loose(const std::string& name);

  const std::vector<std::string>& names_;
  // For millions of names, an index costs far more than a few searches, so each is built only once it pays.
  int searches_ = 0;
  std::unordered_map<std::string_view, int64_t> exact_;
  std::unordered_map<std::string, int64_t> loose_;  ///< -1 where several names fit
  bool is_loose_complete_ = false;
};

}  // namespace sluice
