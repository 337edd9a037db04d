#include "idx_file.hpp"

#include <zlib.h>

#include <algorithm>
#include <bit>
#include <map>
#include <sluice/text_file.hpp>

namespace idx {
namespace {

using sluice::BadInput;

constexpr uint64_t max_bytes = uint64_t{16} << 30U;
/// Deflate cannot shrink anything further.
constexpr uint64_t max_compression = 1032;

class Reader {
 public:
  explicit Reader(const std::string& path) : file_(gzopen(path.c_str(), "rbe"), gzclose) {
    if (!file_) throw BadInput("cannot be opened (", sluice::last_system_error(), "); check the path");
    if (std::filesystem::is_directory(path)) throw BadInput("is a folder; name the file in it");
    gzbuffer(file_.get(), 1U << 18U);
  }
  size_t read(void* into, size_t bytes) {
    const size_t count = gzfread(into, 1, bytes, file_.get());
    int error = Z_OK;
    gzerror(file_.get(), &error);
    if (error != Z_OK)
      throw BadInput("is truncated or damaged at byte ", gztell(file_.get()), " of its contents; download it again");
    return count;
  }
  bool is_gzipped() const { return gzdirect(file_.get()) == 0; }

 private:
  std::unique_ptr<gzFile_s, decltype(&gzclose)> file_;
};

uint64_t big_endian(const uint8_t* bytes, size_t width) {
  uint64_t value = 0;
  for (size_t i = 0; i < width; ++i) value = (value << 8U) | bytes[i];
  return value;
}

double to_number(uint64_t bits, uint8_t type) {
  switch (type) {
    case 0x08: return static_cast<uint8_t>(bits);
    case 0x09: return static_cast<int8_t>(bits);
    case 0x0b: return static_cast<int16_t>(bits);
    case 0x0c: return static_cast<int32_t>(bits);
    case 0x0d: return std::bit_cast<float>(static_cast<uint32_t>(bits));
    default: return std::bit_cast<double>(bits);
  }
}

void put_big_endian(uint64_t value, std::span<uint8_t> bytes) {
  for (size_t i = bytes.size(); i > 0; value >>= 8U) bytes[--i] = static_cast<uint8_t>(value);
}

uint64_t to_bits(double label, uint8_t type) {
  if (type == 0x0e) return std::bit_cast<uint64_t>(label);
  const uint64_t bits = type == 0x0d ? std::bit_cast<uint32_t>(static_cast<float>(label))
                                     : static_cast<uint64_t>(static_cast<int64_t>(label));
  if (to_number(bits, type) != label)
    throw BadInput("its type cannot hold the new label ", label, "; restore the samples that were given it");
  return bits;
}

/// In bytes, by the type's code.
const std::map<uint8_t, size_t> widths{{0x08, 1}, {0x09, 1}, {0x0b, 2}, {0x0c, 4}, {0x0d, 4}, {0x0e, 8}};

void copy_samples(Reader& reader, gzFile copy, const std::set<int64_t>& discarded,
                  const std::map<int64_t, double>& labels) {
  const auto next = [&](size_t size) {
    std::vector<uint8_t> bytes(size);
    if (reader.read(bytes.data(), size) != size) throw sluice::Error("changed while it was being read; try again");
    return bytes;
  };
  const auto put = [&](const std::vector<uint8_t>& bytes) { gzfwrite(bytes.data(), 1, bytes.size(), copy); };
  const std::vector<uint8_t> magic = next(4);
  std::vector<uint8_t> extents = next(4 * size_t{magic[3]});
  const auto count = static_cast<int64_t>(big_endian(extents.data(), 4));
  size_t sample_bytes = widths.at(magic[2]);
  for (size_t at = 4; at < extents.size(); at += 4) sample_bytes *= big_endian(&extents[at], 4);
  put_big_endian(count - discarded.size(), std::span(extents).first(4));
  put(magic);
  put(extents);
  for (int64_t index = 0; index < count; ++index) {
    std::vector<uint8_t> sample = next(sample_bytes);
    if (labels.contains(index)) put_big_endian(to_bits(labels.at(index), magic[2]), sample);
    if (!discarded.contains(index)) put(sample);
  }
}

File parse(const std::string& path) {
  Reader reader(path);
  std::array<uint8_t, 4> word{};
  if (reader.read(word.data(), 4) != 4 || word[0] != 0 || word[1] != 0 || !widths.contains(word[2]) || word[3] < 1 ||
      word[3] > 4) {
    throw BadInput("is not an IDX file of 1 to 4 dimensions: its first bytes are wrong; download it again");
  }
  const uint8_t type = word[2];
  const size_t width = widths.at(type);
  File file{.shape = sluice::Shape(word[3])};
  uint64_t size = width;
  for (int64_t& extent : file.shape) {
    if (reader.read(word.data(), 4) != 4) throw BadInput("is truncated in its header; download it again");
    extent = static_cast<int64_t>(big_endian(word.data(), 4));
    if (__builtin_mul_overflow(size, extent, &size) || size > max_bytes)
      throw BadInput("its header promises more than the limit of 16 GiB; download it again");
  }
  if (size == 0) throw BadInput("has the shape ", file.shape, ", which holds nothing; check the file");
  // Memory is touched only as data arrives, so a false header costs nothing.
  file.bytes.reserve(std::min(size, std::filesystem::file_size(path) * max_compression));
  while (file.bytes.size() < size) {
    const size_t filled = file.bytes.size();
    file.bytes.resize(std::min<size_t>(size, filled + (size_t{1} << 20U)));
    if (const size_t count = reader.read(&file.bytes[filled], file.bytes.size() - filled);
        filled + count < file.bytes.size()) {
      throw BadInput("is truncated: its header promises ", file.shape, " in ", size, " bytes, but only ",
                     filled + count, " follow; download it again");
    }
  }
  if (reader.read(word.data(), 1) != 0)
    throw BadInput("holds more than the ", file.shape, " that its header promises; download it again");
  if (type == 0x08) return file;
  file.numbers.reserve(size / width);
  for (size_t at = 0; at < size; at += width)
    file.numbers.push_back(to_number(big_endian(&file.bytes[at], width), type));
  file.bytes = std::vector<uint8_t>();
  return file;
}

}  // namespace

File read(const std::string& path) {
  return sluice::within(path, [&] { return parse(path); });
}

void write_copy(const std::string& path, const std::string& copy, const std::set<int64_t>& discarded,
                const std::map<int64_t, double>& labels) {
  sluice::within(path, [&] {
    Reader reader(path);
    std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(copy.c_str(), reader.is_gzipped() ? "wbe" : "wbeT"),
                                                       gzclose);
    int error = Z_OK;
    if (file) {
      copy_samples(reader, file.get(), discarded, labels);
      gzerror(file.get(), &error);
    }
    if (error != Z_OK || gzclose(file.release()) != Z_OK)
      throw sluice::Error("its copy cannot be written (", sluice::last_system_error(), "); free some space");
  });
}

}  // namespace idx
