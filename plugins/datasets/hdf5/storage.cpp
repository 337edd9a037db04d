#include "storage.hpp"

#include <climits>
#include <map>
#include <sluice/text_file.hpp>

namespace h5 {
namespace {

namespace fs = std::filesystem;

/// The text that `get(buffer, size)` writes.
template <class Get>
std::string name_from(const Get& get) {
  std::array<char, PATH_MAX> name{};
  get(name.data(), name.size() - 1);
  return name.data();
}

std::string file_name(hid_t object) {
  return name_from([&](char* name, size_t size) { H5Fget_name(object, name, size); });
}

/// Where the library finds a virtual array's source, or "".
std::string find_source(hid_t dataset, const fs::path& name) {
  const fs::path own = file_name(dataset);
  if (name == ".") return own;
  const Handle access(H5Dget_access_plist(dataset));
  const std::string prefix = name_from([&](char* out, size_t size) { H5Pget_virtual_prefix(*access, out, size); });
  const fs::path relative = name.is_absolute() ? name.filename() : name;
  std::error_code ignored;
  for (const fs::path& path :
       {name.is_absolute() ? name : fs::path(), prefix.empty() ? fs::path() : prefix / relative,
        own.parent_path() / relative, relative, fs::canonical(own, ignored).parent_path() / relative}) {
    if (fs::exists(path, ignored)) return fs::absolute(path);
  }
  return "";
}

int64_t rows_of(hid_t dataset) {
  std::array<hsize_t, H5S_MAX_RANK> extents{};
  H5Sget_simple_extent_dims(*Handle(H5Dget_space(dataset)), extents.data(), nullptr);
  return static_cast<int64_t>(extents[0]);
}

/// The rows up to `count` that none of `covered` has.
std::vector<Rows> gaps_between(std::vector<Rows> covered, int64_t count) {
  std::ranges::sort(covered, {}, &Rows::first);
  std::vector<Rows> gaps;
  int64_t next = 0;
  for (const Rows& rows : covered) {
    if (rows.first >= count) break;
    if (rows.first > next) gaps.push_back({next, rows.first - 1});
    next = std::max(next, std::min(rows.last, count - 1) + 1);
  }
  if (next < count) gaps.push_back({next, count - 1});
  return gaps;
}

std::vector<Rows> rows_that_lack_a_chunk(hid_t dataset, hid_t creation) {
  H5D_space_status_t status = H5D_SPACE_STATUS_ALLOCATED;
  H5Dget_space_status(dataset, &status);
  if (status == H5D_SPACE_STATUS_NOT_ALLOCATED) return {{0, rows_of(dataset) - 1}};
  if (status != H5D_SPACE_STATUS_PART_ALLOCATED) return {};
  std::array<hsize_t, H5S_MAX_RANK> extents{};
  std::array<hsize_t, H5S_MAX_RANK> chunk{};
  H5Sget_simple_extent_dims(*Handle(H5Dget_space(dataset)), extents.data(), nullptr);
  const int rank = H5Pget_chunk(creation, H5S_MAX_RANK, chunk.data());
  hsize_t chunks_across = 1;
  for (int i = 1; i < rank; ++i) chunks_across *= (extents[i] + chunk[i] - 1) / chunk[i];
  using Counts = std::map<hsize_t, hsize_t>;
  Counts written;  // by the chunks' first row
  const auto count = [](const hsize_t* offset, unsigned /*filters*/, haddr_t /*address*/, hsize_t /*size*/, void* out) {
    ++(*static_cast<Counts*>(out))[offset[0]];
    return 0;
  };
  if (rank < 1 || H5Dchunk_iter(dataset, H5P_DEFAULT, count, &written) < 0) return {};
  std::vector<Rows> whole;
  for (const auto& [row, chunks] : written) {
    if (chunks >= chunks_across) whole.push_back({static_cast<int64_t>(row), static_cast<int64_t>(row + chunk[0] - 1)});
  }
  return gaps_between(std::move(whole), rows_of(dataset));
}

}  // namespace

Storage::Storage(hid_t dataset, std::string place) : place_(std::move(place)) {
  const std::string path = file_name(dataset);
  std::FILE* file = std::fopen(path.c_str(), "rbe");
  if (file == nullptr)
    throw sluice::BadInput(path, ": cannot be opened (", sluice::last_system_error(), "); check the path");
  own_file_.reset(file, [](std::FILE* open) { static_cast<void>(std::fclose(open)); });
  watch(path, {});
  inspect(dataset, {}, 0);
}

void Storage::watch(const std::string& path, Rows rows) {
  File& file = files_.emplace_back(path, rows);
  if (stat(path.c_str(), &file.seen) != 0)
    throw sluice::BadInput(place_, ": its values are in ", path, ", which does not exist; put that file back");
}

void Storage::inspect(hid_t dataset, Rows rows, int depth) {
  const Handle creation(H5Dget_create_plist(dataset));
  if (H5Pget_layout(*creation) == H5D_VIRTUAL) {
    inspect_sources(dataset, *creation, rows, depth);
  } else if (H5Pget_external_count(*creation) > 0) {
    inspect_raw_files(dataset, *creation, rows);
  } else {
    // Where a source is not laid into the array row for row, any of its rows may be the one.
    const bool is_row_for_row = depth == 0 || (depth == 1 && rows.last - rows.first == rows_of(dataset) - 1);
    for (const Rows& own : rows_that_lack_a_chunk(dataset, *creation))
      unwritten_.push_back(is_row_for_row ? Rows{rows.first + own.first, rows.first + own.last} : rows);
  }
}

void Storage::inspect_raw_files(hid_t dataset, hid_t creation, Rows rows) {
  const Handle access(H5Dget_access_plist(dataset));
  const fs::path prefix = name_from([&](char* out, size_t size) { H5Pget_efile_prefix(*access, out, size); });
  hsize_t left =
      H5Sget_simple_extent_npoints(*Handle(H5Dget_space(dataset))) * H5Tget_size(*Handle(H5Dget_type(dataset)));
  for (int i = 0; i < H5Pget_external_count(creation) && left > 0; ++i) {
    off_t offset = 0;
    hsize_t bytes = 0;
    const std::string name =
        name_from([&](char* out, size_t size) { H5Pget_external(creation, i, size, out, &offset, &bytes); });
    bytes = std::min(bytes, left);
    left -= bytes;
    watch(fs::absolute(prefix / name), rows);
    if (const File& file = files_.back(); std::cmp_less(file.seen.st_size, offset + bytes)) {
      throw sluice::BadInput(place_, ": needs ", offset + bytes, " bytes of ", file.path, ", which has only ",
                             file.seen.st_size, "; put the whole file back");
    }
  }
}

void Storage::inspect_sources(hid_t dataset, hid_t creation, Rows rows, int depth) {
  constexpr int max_depth = 8;
  if (depth == max_depth)
    throw sluice::BadInput(place_, ": is virtual through more than ", max_depth, " levels; save it as a plain array");
  size_t count = 0;
  H5Pget_virtual_count(creation, &count);
  std::vector<Rows> covered;
  for (size_t i = 0; i < count; ++i) {
    const std::string file =
        name_from([&](char* out, size_t size) { H5Pget_virtual_filename(creation, i, out, size); });
    const std::string name =
        name_from([&](char* out, size_t size) { H5Pget_virtual_dsetname(creation, i, out, size); });
    if ((file + name).find('%') != std::string::npos) {  // a pattern: the array ends with the last match
      covered.emplace_back();
      continue;
    }
    const std::string path = find_source(dataset, file);
    const Handle source(path.empty() ? H5I_INVALID_HID : H5Dopen2(*open_file(path), name.c_str(), H5P_DEFAULT));
    if (!source) {
      throw sluice::BadInput(place_, ": is made from the array \"", name, "\" in ", file,
                             ", which is missing or damaged; put it back");
    }
    std::array<hsize_t, H5S_MAX_RANK> first{};
    std::array<hsize_t, H5S_MAX_RANK> last{};
    if (depth == 0 && H5Sget_select_bounds(*Handle(H5Pget_virtual_vspace(creation, i)), first.data(), last.data()) >= 0)
      rows = {static_cast<int64_t>(first[0]), static_cast<int64_t>(std::min<hsize_t>(last[0], INT64_MAX))};
    watch(file_name(*source), rows);
    inspect(*source, rows, depth + 1);
    covered.push_back(rows);
  }
  if (depth == 0) std::ranges::copy(gaps_between(covered, rows_of(dataset)), std::back_inserter(unwritten_));
}

void Storage::require_unchanged(int64_t first, int64_t rows) const {
  for (const File& file : files_) {
    if (first > file.rows.last || first + rows <= file.rows.first) continue;
    struct stat now{};
    const int failed = &file == files_.data() ? fstat(fileno(own_file_.get()), &now) : stat(file.path.c_str(), &now);
    if (failed == 0 && now.st_size == file.seen.st_size && now.st_mtim.tv_sec == file.seen.st_mtim.tv_sec &&
        now.st_mtim.tv_nsec == file.seen.st_mtim.tv_nsec) {
      continue;
    }
    const std::string what = failed != 0 ? "has gone"
                             : now.st_size == file.seen.st_size
                                 ? "was written to"
                                 : sluice::text("went from ", file.seen.st_size, " to ", now.st_size, " bytes");
    throw sluice::Error(
        file.path, ": ", what,
        " while it was being read; put it back as it was and try again, adding --resume to go on with a run");
  }
}

const std::string& Storage::file_of(int64_t row) const {
  const auto holds_row = [&](const File& file) { return row >= file.rows.first && row <= file.rows.last; };
  return std::find_if(files_.rbegin(), files_.rend(), holds_row)->path;
}

}  // namespace h5
