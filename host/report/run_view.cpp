// Keeping the view up to date. overview.cpp has what the page gets of it.
#include "report/run_view.hpp"

#include <sys/stat.h>

#include "analysis/recorded_columns.hpp"

namespace sluice {
namespace {

/// Changes whenever the file is replaced, or a folder's entries are.
std::string stamp_of(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return "none;";
  return text(status.st_ino, ' ', status.st_size, ' ', status.st_mtim.tv_sec, ' ', status.st_mtim.tv_nsec, ';');
}

}  // namespace

RunView::RunView(const fs::path& run, std::vector<fs::path> plugin_folders)
    : folder_(RunFolder::existing(run)), plugin_folders_(std::move(plugin_folders)) {}

std::string RunView::state_of_files() const {
  std::string state;
  for (const fs::path& file : {folder_.catalog(), folder_.attempts(), folder_.summary(), folder_.signals()})
    state += stamp_of(file);
  for (const fs::path& file : files_in(folder_.segments(), ".h5")) state += file.filename();
  for (const fs::path& log : {folder_.edits(), folder_.commands()})
    state += text(stamp_of(NumberedFiles{log}.applied()), files_in(log, ".json").size());
  return state;
}

/// A recorded run's catalog grows, and a sparse one's samples come with its rows. Any other changes only if the folder
/// holds a new run.
void RunView::open_catalog() {
  const std::string stamp = stamp_of(folder_.catalog());
  if (stamp == catalog_file_ && run_->sparse_indices().empty()) return;
  auto run = std::make_shared<const RunReader>(folder_.path);
  if (!run->sparse_indices().empty()) rows_ = std::make_unique<const StoredRows>(run->rows());
  const bool keeps_positions = run_ && run->sparse_indices() == run_->sparse_indices();
  if (stamp == catalog_file_ && keeps_positions) return;
  const bool has_grown = keeps_positions && run->catalog().is_recorded && run_->catalog().is_recorded &&
                         run->catalog().labels.classes == run_->catalog().labels.classes &&
                         run->catalog().train().count >= run_->catalog().train().count;
  previews_.reset();
  run_ = std::move(run);
  catalog_file_ = stamp;
  if (has_grown) {
    listings_.merge(unranked_listings(run_));
    return;
  }
  int64_t samples = 1;
  for (const auto& [name, split] : run_->catalog().splits) samples += split.count;
  digests_ = {.space = EmbeddingSpace(samples)};
  edits_ = {};
  listings_ = unranked_listings(run_);
  duplicates_.reset();
  quality_.reset();
}

bool RunView::catch_up() {
  const bool was_live = is_live_;
  const std::optional<bool> is_locked = folder_.is_locked();
  const std::string files = state_of_files();
  if (files == files_ && is_locked.value_or(was_live) == was_live) return false;
  rows_ =
      std::make_unique<const StoredRows>(RunFolder::existing(folder_.path));  // first, so that the catalog covers them
  open_catalog();
  is_live_ = run_->is_live();
  if (is_live_ != was_live) previews_.reset();
  try {
    read_new_rows();
    edits_.catch_up(folder_, run_->catalog());
  } catch (...) {
    catalog_file_.clear();  // what is half read is of no use
    previews_.reset();
    run_.reset();
    files_.clear();
    throw;
  }
  files_ = files;
  return true;
}

void RunView::read_new(const std::string& table, const std::vector<std::string>& columns, const Rows::Visit& add,
                       const std::function<void()>& start_over) {
  const auto count_and_add = [&](const Table& rows) {
    rows_read_ += rows.rows;
    add(rows);
  };
  while (!rows_->scan_after(digests_.marks[table], table, columns, count_and_add)) {
    digests_.marks[table] = {};
    start_over();
  }
}

void RunView::read_new_histories(const std::string& table, int64_t expected) {
  std::vector<std::string> names = single_number_columns(rows_->layout(table));
  names.resize(std::min(names.size(), Histories::most_columns));
  Histories& histories = digests_.histories[table];
  const auto start_over = [&] { histories = Histories(names, expected, !run_->catalog().labels.classes.empty()); };
  if (names != histories.columns()) {
    digests_.marks[table] = {};
    start_over();
  }
  if (names.empty()) return;
  std::vector<std::string> wanted = names;
  wanted.insert(wanted.end(), {"index", "instance"});
  read_new(table, wanted, [&](const Table& rows) { histories.add(rows); }, start_over);
}

void RunView::read_new_rows() {
  for (const auto& entry : run_->catalog().splits) {
    const std::string& name = entry.first;
    Curves& curves = name == "train" ? digests_.training : digests_.validation;
    read_new("metrics/" + name, {}, [&](const Table& rows) { curves.add(rows); }, [&] { curves = {}; });
    read_new_histories("samples/" + name, entry.second.count);
    if (run_->catalog().labels.task().parts().have_cards)
      read_new_histories("instances/" + name, std::max(std::ssize(entry.second.instance_ids), entry.second.count));
    if (!rows_->has_columns("embeddings/" + name, {"embedding", "scale"})) continue;
    read_new(
        "embeddings/" + name, {"index", "embedding", "scale"},
        [&](const Table& rows) { digests_.space.add(name, rows); }, [&] { digests_.space.forget(name); });
  }
}

void RunView::adopt(Listings listings) {
  listings_ = std::move(listings);
  if (previews_ && (!preview_notes_.empty() || previews_->may_grow()) && is_live_) previews_.reset();
}

const EmbeddingSpace& RunView::space() {
  digests_.space.draw_map();
  return digests_.space;
}

const Previews& RunView::previews() {
  if (previews_) return *previews_;
  preview_notes_.clear();
  return previews_.emplace(*run_, plugin_folders_, preview_notes_);
}

const std::shared_ptr<const Listing>& RunView::listing(const std::string& table) const {
  if (!listings_.contains(table)) throw BadInput("the run has no list \"", table, '"');
  return listings_.at(table);
}

Grid RunView::grid(const Listing& listing) { return {listing, histories(table_of(listing.request)), edits_, space()}; }

}  // namespace sluice
