#include "packed_photos.hpp"

#include "images/decode.hpp"

namespace image_list {
namespace {

/// Goes before a file's name, where that stands for its contents. No photo starts so.
constexpr std::string_view mark_of_name = "\xff\xfe\xfd name ";

std::vector<int64_t> starts_of(const tables::ArrowTable& table) {
  std::vector<int64_t> starts(table.blocks().size());
  std::ranges::transform(table.blocks(), starts.begin(), &tables::ArrowTable::Span::first);
  return starts;
}

}  // namespace

PackedPhotos::PackedPhotos(const tables::Sheet& sheet, const std::string& column, std::filesystem::path folder)
    : table_(*sheet.arrow()),
      column_(sheet.position(column)),
      folder_(std::move(folder)),
      starts_(starts_of(table_)),
      cells_(starts_, table_.rows(), table_.packed_bytes(column_),
             [this](int64_t block, const shards::ReadAhead::Take& take) { load(block, INT64_MAX, take); }) {}

void PackedPhotos::load(int64_t block, int64_t most, const shards::ReadAhead::Take& take) const {
  table_.read_packed(block, column_, [&](std::string_view contents, std::string_view name) {
    if (contents.empty() && !name.empty()) {
      take(sluice::text(mark_of_name, name));
    } else {
      take(contents);
    }
    return --most > 0;
  });
}

std::string PackedPhotos::file_in(std::string cell) const {
  if (cell.empty()) throw sluice::BadInput("has no photo");
  if (!cell.starts_with(mark_of_name)) return cell;
  return sluice::read_file(folder_ / cell.substr(mark_of_name.size()), images::max_file_bytes);
}

std::vector<std::string> PackedPhotos::examples() const {
  constexpr int64_t most_blocks = 3;
  constexpr int64_t from_each = 8;
  const int64_t blocks = std::min(std::ssize(starts_), most_blocks);
  std::vector<std::string> found;
  for (int64_t i = 0; i < blocks; ++i) {
    try {
      load(i * std::ssize(starts_) / blocks, from_each,
           [&](std::string_view cell) { sluice::guard([&] { found.push_back(file_in(std::string(cell))); }); });
    } catch (const sluice::BadInput&) {
      continue;  // a damaged block is reported in its turn
    }
  }
  return found;
}

std::vector<std::pair<int64_t, std::string>> named_photos(const tables::Sheet& sheet, const std::string& column) {
  const tables::ArrowTable& table = *sheet.arrow();
  std::vector<std::pair<int64_t, std::string>> named;
  for (size_t block = 0; block < table.blocks().size(); ++block) {
    int64_t row = table.blocks()[block].first;
    try {
      table.read_packed(block, sheet.position(column), [&](std::string_view contents, std::string_view name) {
        if (contents.empty() && !name.empty()) named.emplace_back(row, name);
        ++row;
        return true;
      });
    } catch (const sluice::BadInput& error) {
      throw sluice::BadInput(error.what(), "; a copy would lack the photos that those rows name, so restore the file");
    }
  }
  return named;
}

}  // namespace image_list
