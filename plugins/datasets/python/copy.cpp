#include "copy.hpp"

#include "shrinking.hpp"

namespace served {

using namespace sluice;
namespace fs = std::filesystem;

namespace {

constexpr int64_t copy_format = 1;

/// Then comes the sample, as MessagePack.
struct RowHeader {
  int64_t index;
  uint64_t bytes;
  uint64_t checksum;
  uint64_t target;
};

fs::path rows_file(const fs::path& stem, size_t number) { return text(stem, '.', number, ".rows"); }

uint64_t checksum_of(std::string_view bytes, int64_t index) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), index);
}

Json stored_array(const sluice_array& array) {
  const auto* bytes = static_cast<const uint8_t*>(array.data);
  return Json::array(
      {array.dtype, Shape(array.shape, array.shape + array.rank), Json::binary({bytes, bytes + bytes_of(array)})});
}

/// Accepts only a row's few levels, since the library's reader recurses without a limit.
// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): the reader is a template over this type
struct ShallowValue : nlohmann::detail::json_sax_acceptor<Json> {
  bool start_array(size_t /*size*/) { return ++depth <= 8; }
  bool start_object(size_t size) { return start_array(size); }
  bool end_array() { return --depth >= 0; }
  bool end_object() { return end_array(); }
  int depth = 0;
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

sluice_array restored_array(const Json& stored, const sluice_sample& sample) {
  sluice_array array = make_array(nullptr, stored.at(0), stored.at(1).get<Shape>());
  const std::vector<uint8_t>& bytes = stored.at(2).get_binary();
  size_t expected = bytes_per_element(array.dtype);
  for (const int64_t extent : shape_of(array)) {
    if (extent < 0 || __builtin_mul_overflow(expected, extent, &expected)) throw std::out_of_range("shape");
  }
  if (expected != bytes.size()) throw std::out_of_range("size");
  auto* values = allocate<uint8_t>(sample, std::ssize(bytes));
  std::ranges::copy(bytes, values);
  array.data = values;
  return array;
}

/// For a row of release 1.1, which has no digest. A reduced picture still shows all of it, but a beginning does not.
uint64_t digest_of_rest(const Json& arrays, int64_t index) {
  const Json& first = arrays.at(0);
  const std::vector<uint8_t>& bytes = first.at(2).get_binary();
  const bool is_picture = first[0] == SLUICE_UINT8 && first[1].size() == 3;
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), is_picture ? 0 : index + 1);
}

}  // namespace

Json Copy::description() const {
  const fs::path file = text(stem_, ".json");
  if (!fs::exists(file)) return {};
  Json stored = Json::parse(read_file(file, size_t{1} << 30U), nullptr, false);
  if (!stored.is_object() || !stored["format"].is_number())
    throw BadInput(file, ": is damaged; restore it from a copy");
  if (stored["format"] > copy_format) throw BadInput(file, ": is from a newer Sluice; use that");
  return stored;
}

void Copy::list_rows(int64_t count) {
  for (fs::path file; fs::exists(file = rows_file(stem_, files_.size()));) {
    const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) throw BadInput(file, ": cannot be opened (", last_system_error(), "); check its permissions");
    files_.emplace_back(descriptor);
    const uint64_t size = fs::file_size(file);
    // A kill may have cut the last row short.
    RowHeader header{};
    for (int64_t offset = 0; pread(descriptor, &header, sizeof header, offset) == sizeof header;
         offset += static_cast<int64_t>(sizeof header + header.bytes)) {
      if (header.index < 0 || header.index >= count || header.bytes > size ||
          offset + sizeof header + header.bytes > size)
        break;
      if (header.index >= std::ssize(places_)) places_.resize(header.index + 1);
      places_[header.index] = {static_cast<int32_t>(files_.size() - 1), offset, header.checksum, header.target};
    }
  }
}

Copy::Row Copy::read(int64_t index, int64_t input_count, sluice_sample* sample) const {
  const Place place = place_of(index);
  if (place.file < 0) throw BadInput("the run has no copy of it");
  const int descriptor = files_[place.file].get();
  const auto damaged = [&] { return BadInput(rows_file(stem_, place.file), ": its copy there is damaged"); };
  RowHeader header{};
  if (pread(descriptor, &header, sizeof header, place.offset) != sizeof header) throw damaged();
  std::string bytes(header.bytes, '\0');
  if (pread(descriptor, bytes.data(), bytes.size(), place.offset + int64_t{sizeof header}) != std::ssize(bytes) ||
      checksum_of(bytes, index) != header.checksum)
    throw damaged();
  if (ShallowValue shallow; !Json::sax_parse(bytes, &shallow, Json::input_format_t::msgpack)) throw damaged();
  try {
    const Json row = Json::from_msgpack(bytes);
    for (int64_t i = 0; sample != nullptr && i < std::ssize(row.at(0)) && i <= input_count; ++i)
      (i < input_count ? input_of(*sample, i) : sample->target) = restored_array(row[0][i], *sample);
    Row found{.texts = row.at(1).get<Fields>(), .is_smaller = row.at(2)};
    if (found.is_smaller) found.digest = row.size() > 3 ? row[3].get<uint64_t>() : digest_of_rest(row[0], index);
    return found;
  } catch (const Json::exception&) {
    throw damaged();
  } catch (const std::out_of_range&) {
    throw damaged();
  }
}

Copier::Copier(const fs::path& stem, const Json& description, int64_t budget_bytes)
    : earlier_(stem),
      description_(description),
      bytes_for_each_(budget_bytes / description.at("count").get<int64_t>()),
      is_seen_(description["count"].get<size_t>()) {
  earlier_.list_rows(description["count"]);
  description_["format"] = copy_format;
}

void Copier::start() {
  const fs::path stem = earlier_.stem_;
  earlier_ = Copy(stem);  // a Recorder that starts over has removed the files since
  earlier_.list_rows(description_["count"]);
  const std::string contents = description_.dump();
  const fs::path partial = text(stem, '.', getpid(), ".partial");
  std::error_code failure;
  fs::create_directories(stem.parent_path(), failure);
  const python::File file(std::fopen(partial.c_str(), "we"));
  if (!file || std::fputs(contents.c_str(), file.get()) < 0 || std::fflush(file.get()) != 0 ||
      fsync(fileno(file.get())) != 0 || std::rename(partial.c_str(), text(stem, ".json").c_str()) != 0)
    give_up();
}

void Copier::give_up() {
  if (!std::exchange(has_given_up_, true))
    warn(earlier_.stem_.parent_path(), ": cannot be written (", last_system_error(),
         "), so the report will not show every sample");
}

std::string Copier::row_of(sluice_sample& sample, int64_t input_count, const Fields& texts) const {
  const Shrunk kept = shrink(sample, input_count, texts, bytes_for_each_);
  Json arrays = Json::array();
  for (const sluice_array& array : kept.arrays) arrays.push_back(stored_array(array));
  Json row = Json::array({std::move(arrays), kept.texts, kept.is_smaller});
  if (kept.is_smaller) {
    uint64_t digest = 0;
    for (int64_t i = 0; i < input_count; ++i)
      digest = XXH3_64bits_withSeed(input_of(sample, i).data, bytes_of(input_of(sample, i)), digest);
    row.push_back(digest);
  }
  std::string bytes;
  Json::to_msgpack(row, bytes);
  return bytes;
}

bool Copier::is_stale(sluice_sample& sample, int64_t input_count, const Fields& texts) const {
  const Copy::Place known = earlier_.place_of(sample.index);
  return known.file >= 0 && known.checksum != checksum_of(row_of(sample, input_count, texts), sample.index);
}

void Copier::add(sluice_sample& sample, int64_t input_count, const Fields& texts, bool is_augmented) {
  {
    const std::scoped_lock lock(mutex_);
    if (has_given_up_ || is_seen_[sample.index]) return;
    is_seen_[sample.index] = true;
  }
  uint64_t target = sample.target.dtype != 0 ? XXH3_64bits(sample.target.data, bytes_of(sample.target)) : 0;
  for (const auto& [name, words] : texts) target = XXH3_64bits_withSeed(words.data(), words.size(), target);
  const Copy::Place known = earlier_.place_of(sample.index);
  if (known.file >= 0 && is_augmented && known.target == target) return;
  const std::string bytes = row_of(sample, input_count, texts);
  const RowHeader header{sample.index, bytes.size(), checksum_of(bytes, sample.index), target};
  if (known.file >= 0 && known.checksum == header.checksum) return;

  const std::scoped_lock lock(mutex_);
  for (size_t number = earlier_.files_.size(); !file_ && !has_given_up_; ++number) {
    file_.reset(std::fopen(rows_file(earlier_.stem_, number).c_str(), "wxe"));  // another rank may have taken it
    if (!file_ && errno != EEXIST) give_up();
  }
  if (has_given_up_) return;
  if (std::fwrite(&header, sizeof header, 1, file_.get()) != 1 ||
      std::fwrite(bytes.data(), bytes.size(), 1, file_.get()) != 1)
    give_up();
}

void Copier::flush() {
  const std::scoped_lock lock(mutex_);
  if (file_ && std::fflush(file_.get()) != 0) give_up();
}

}  // namespace served
