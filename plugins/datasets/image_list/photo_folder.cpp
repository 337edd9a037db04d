#include "photo_folder.hpp"

#include <unistd.h>

#include "audit/proposal.hpp"
#include "image_files.hpp"

namespace image_list {
namespace {

bool is_same(const Path& one, const Path& other) {
  std::error_code absent;
  return equivalent(one, other, absent);
}

std::string without_extension(const std::string& name) { return Path(name).replace_extension(); }

bool may_share_names(std::span<const std::string> names, const TrainingPhotos& training) {
  const std::set<std::string> trained(training.names.begin(), training.names.end());
  return trained.empty() || std::ranges::any_of(names, [&](const std::string& name) {
           return trained.contains(name) || trained.contains(without_extension(name));
         });
}

}  // namespace

std::vector<Path> places_near(const Path& table) {
  constexpr size_t most = 50;
  std::vector<Path> places{table.parent_path()};
  for (const Path& folder : sluice::subfolders_of(table.parent_path())) places.push_back(folder);
  for (size_t i = 1, first_level = places.size(); i < first_level && places.size() < most; ++i) {
    if (access(places[i].c_str(), R_OK | X_OK) != 0) continue;
    for (const Path& folder : sluice::subfolders_of(places[i])) places.push_back(folder);
  }
  std::ranges::stable_partition(places, [&](const Path& folder) { return is_named_for(folder, table); });
  places.resize(std::min(places.size(), most));
  return places;
}

bool is_named_for(const Path& folder, const Path& table) {
  const audit::Part part = audit::part_named(table);
  return std::ranges::any_of(folder.lexically_relative(table.parent_path()), [&](const Path& name) {
    return name == table.stem() || (part != audit::Part::other && audit::part_named(name) == part);
  });
}

bool holds(const Path& folder, std::span<const std::string> names) {
  Finder finder(folder);
  const size_t tries = std::min<size_t>(names.size(), 9);
  size_t found = 0;
  for (size_t i = 0; i < tries; ++i) found += finder.candidates(names[i * names.size() / tries]).empty() ? 0 : 1;
  return 2 * found > tries;
}

TrainingPhotos TrainingPhotos::of(const std::string& images, const Path& table, std::span<const std::string> files) {
  std::vector<std::string> first(std::min<size_t>(files.size(), 256));
  const auto order = [](const std::string& name) { return std::pair<size_t, std::string_view>(name.size(), name); };
  std::ranges::partial_sort_copy(files, first, {}, order, order);
  for (std::string& name : first) name = sluice::to_utf8(without_extension(name));
  return {images, sluice::to_utf8(table), std::move(first)};
}

Path folder_for(const Path& table, std::span<const std::string> names, const TrainingPhotos& training) {
  Path own = table.parent_path();
  Path trained = training.images.empty() ? Path(training.table).parent_path() : Path(training.images);
  if (is_same(table, training.table)) return trained;
  const bool is_trained_own = is_same(own, trained);
  if (!is_trained_own && holds(own, names)) return own;

  std::vector<Path> holders = places_near(table);
  std::erase_if(holders, [&](const Path& folder) { return !holds(folder, names); });
  const auto is_named = [&](const Path& folder) { return is_named_for(folder, table); };
  if (std::ranges::count_if(holders, is_named) == 1) return holders[0];
  if (!trained.empty() && holds(trained, names)) {
    if (!may_share_names(names, training) || (is_trained_own && holders.size() == 1)) return trained;
    throw sluice::BadInput(table, ": names files as the training set does, such as \"", names[0],
                           "\", and may mean those in ", trained,
                           R"( or others; name their folder as "images", for predict with --set images=FOLDER)");
  }
  if (holders.size() > 1) {
    throw sluice::BadInput(table, ": its files may be those in ", holders[0], " or in ", holders[1],
                           R"(; name their folder as "images", for predict with --set images=FOLDER)");
  }
  return holders.empty() ? own : holders[0];
}

}  // namespace image_list
