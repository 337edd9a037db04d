#include "arrow_table.hpp"

#include <sys/stat.h>

#include <numeric>

#include "prepared_file.hpp"
#include "python/helper.hpp"

namespace tables {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ColumnType, name, content, classes, is_list, is_number)

namespace {

/// Raise it when what arrow_reader.py sends changes.
constexpr int arrow_cache_format = 2;
/// Up to this size of its files, starting Python would take longer than reading a table.
constexpr int64_t most_cached_bytes = int64_t{16} << 20U;
constexpr int64_t span_bytes = int64_t{16} << 20U;
constexpr size_t most_held_bytes = size_t{128} << 20U;

std::string stamp_of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0)
    throw sluice::BadInput(path, ": cannot be opened (", sluice::last_system_error(), "); check the path");
  return sluice::text(status.st_size, ' ', status.st_mtim.tv_sec, ' ', status.st_mtim.tv_nsec);
}

/// The block itself, unless it is large.
std::vector<ArrowTable::Span> slices_of(const ArrowTable::Span& block, int64_t bytes) {
  if (bytes <= 2 * span_bytes) return {block};
  std::vector<ArrowTable::Span> slices;
  const int64_t each = std::max<int64_t>(1, block.rows / (bytes / span_bytes));
  for (int64_t done = 0; done < block.rows; done += each) {
    ArrowTable::Span& slice = slices.emplace_back(block);
    slice.first += done;
    slice.first_in_file += done;
    slice.rows = std::min(each, block.rows - done);
    slice.slice_rows = each;
    slice.slice = done / each;
  }
  return slices;
}

}  // namespace

ArrowTable::ArrowTable(Location location) : location_(std::move(location)) {
  int64_t bytes = 0;
  for (const std::string& file : location_.files) {
    if (!sluice::is_utf8(file)) throw sluice::BadInput(file, ": its path is not UTF-8; rename it");
    bytes += std::stoll(stamps_.emplace_back(stamp_of(file)));
  }
  if (bytes <= most_cached_bytes) {
    for (const std::string& file : location_.files) fingerprints_.push_back(sluice::python::fingerprint(file));
  }
  const Answer about =
      ask_once({{"step", "describe"}, {"paths", location_.files}, {"stamps", stamps_}}, sluice::text(fingerprints_));
  columns_ = about->result.at("columns");
  if (columns_.empty()) throw sluice::BadInput(location_.files[0], ": has no columns; add the data");
  for (size_t file = 0; file < location_.files.size(); ++file) add_file(file, about->result.at("files").at(file));
  rooms_.resize(columns_.size());
}

void ArrowTable::add_file(size_t file, const nlohmann::json& blocks) {
  const int64_t first_of_file = rows_;
  int64_t room = 0;  // in the last span
  for (int64_t number = 0; number < std::ssize(blocks.at("rows")); ++number) {
    const int64_t rows = blocks["rows"][number];
    const int64_t bytes = blocks.at("sizes").at(number);
    if (rows == 0) continue;
    const Span& block = blocks_.emplace_back(Span{.file = file,
                                                  .first = rows_,
                                                  .first_in_file = rows_ - first_of_file,
                                                  .rows = rows,
                                                  .block = number,
                                                  .blocks = 1});
    rows_ += rows;
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i].content.empty()) continue;
      const nlohmann::json& packed = blocks.at("packed");
      packed_bytes_[i].push_back(packed.contains(columns_[i].name) ? packed[columns_[i].name][number].get<int64_t>()
                                                                   : 0);
    }
    if (bytes < room) {
      spans_.back().rows += rows;
      spans_.back().blocks = number + 1 - spans_.back().block;
      room -= bytes;
    } else {
      std::ranges::copy(slices_of(block, bytes), std::back_inserter(spans_));
      room = span_bytes - bytes;
    }
  }
}

ArrowTable::Answer ArrowTable::ask(nlohmann::json request) const {
  // The training set and the validation set share one.
  static std::mutex sharing;
  static std::weak_ptr<sluice::python::Helper> shared;
  std::unique_lock lock(sharing);
  if (!helper_) helper_ = shared.lock();
  if (!helper_) shared = helper_ = std::make_shared<sluice::python::Helper>("arrow_reader");
  const std::shared_ptr<sluice::python::Helper> helper = helper_;
  lock.unlock();
  request["declared"] = location_.classes;
  return std::make_shared<sluice::python::Answer>(helper->ask(request));
}

ArrowTable::Answer ArrowTable::ask_once(const nlohmann::json& request, const std::string& key) const {
  if (fingerprints_.empty()) return ask(request);
  const std::string whole_key = sluice::text(arrow_cache_format, ' ', nlohmann::json(location_.classes).dump(), key);
  return std::make_shared<sluice::python::Answer>(
      prepared_file("arrow", whole_key, [&](const fs::path& output) { write_to_cache(output, ask(request)->bytes); }));
}

nlohmann::json ArrowTable::request_for(const Span& span, nlohmann::json columns) const {
  const std::string& path = location_.files[span.file];
  std::error_code absent;
  if (!fs::exists(path, absent) || stamp_of(path) != stamps_[span.file])
    throw sluice::Error(path, ": changed while it was being read; put it back as it was, and try again");
  return {{"step", "read"},
          {"path", path},
          {"stamp", stamps_[span.file]},
          {"columns", std::move(columns)},
          {"span",
           {{"block", span.block},
            {"blocks", span.blocks},
            {"rows", span.rows},
            {"slice_rows", span.slice_rows},
            {"slice", span.slice}}}};
}

const ArrowTable::Arrays& ArrowTable::read(size_t span, const std::vector<bool>& wanted) {
  if (const auto known = std::ranges::find(held_, span, &Held::span); known != held_.end()) {
    std::rotate(held_.begin(), known, known + 1);
  } else {
    held_.push_front({.span = span, .arrays = Arrays(columns_.size())});
  }
  Held& held = held_.front();
  const bool is_cached = !fingerprints_.empty();  // then one entry serves every command
  std::vector<size_t> lacking;
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (!held.arrays[i] && (wanted[i] || is_cached)) lacking.push_back(i);
  }
  if (lacking.empty()) return held.arrays;
  nlohmann::json columns = nlohmann::json::array();
  for (const size_t i : lacking)
    columns.push_back(nlohmann::json::array({columns_[i].name, columns_[i].content.empty() ? "values" : "names"}));
  const nlohmann::json request = request_for(spans_[span], columns);
  const Answer answer = ask_once(
      request, is_cached ? fingerprints_[spans_[span].file] + request["span"].dump() + columns.dump() : std::string());
  for (size_t i = 0; i < lacking.size(); ++i) held.arrays[lacking[i]].emplace(answer->result.at(i), answer);
  held.bytes += answer->bytes.size();
  const auto add = [](size_t sum, const Held& each) { return sum + each.bytes; };
  while (held_.size() > 1 && std::accumulate(held_.begin(), held_.end(), size_t{0}, add) > most_held_bytes)
    held_.pop_back();
  return held.arrays;
}

Cells ArrowTable::cells(int64_t row) {
  const auto span = std::ranges::upper_bound(spans_, row, {}, &Span::first) - 1;
  const Arrays& arrays = read(span - spans_.begin(), std::vector(columns_.size(), true));
  Cells found(columns_.size());
  for (size_t i = 0; i < found.size(); ++i) found[i] = arrays[i]->cell(row - span->first, rooms_[i]);
  return found;
}

void ArrowTable::forget() {
  held_.clear();
  if (packed_bytes_.empty()) helper_.reset();
}

int64_t ArrowTable::packed_bytes(size_t column) const {
  return std::reduce(packed_bytes_.at(column).begin(), packed_bytes_.at(column).end());
}

void ArrowTable::read_packed(size_t block, size_t column,
                             const std::function<bool(std::string_view, std::string_view)>& take) const {
  const nlohmann::json columns = nlohmann::json::array({nlohmann::json::array({columns_[column].name, "files"})});
  std::string room;
  for (const Span& slice : slices_of(blocks_[block], packed_bytes_.at(column)[block])) {
    const Answer answer = ask(request_for(slice, columns));
    const ArrowArray files(answer->result.at(0), answer);
    const ArrowArray* contents = files.member("bytes") != nullptr ? files.member("bytes") : &files;
    const ArrowArray* names = files.member("path");
    for (int64_t row = 0; row < slice.rows; ++row) {
      const bool is_there = !files.is_null(row);
      if (!take(is_there ? contents->cell(row, room) : "", is_there && names != nullptr ? names->cell(row, room) : ""))
        return;
    }
  }
}

}  // namespace tables
