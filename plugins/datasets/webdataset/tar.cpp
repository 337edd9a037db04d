#include "tar.hpp"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <numeric>
#include <sluice/text_file.hpp>
#include <unordered_map>

namespace webdataset {

using namespace sluice;

namespace {

constexpr int64_t block_size = 512;

// The fields of a header, as POSIX has them for ustar.
constexpr Extent name_field{0, 100};
constexpr Extent size_field{124, 12};
constexpr Extent checksum_field{148, 8};
constexpr int64_t type_field = 156;
constexpr Extent link_field{157, 100};
constexpr Extent magic_field{257, 8};
constexpr Extent prefix_field{345, 155};
constexpr std::string_view posix_magic{"ustar\00000", 8};

int64_t padded(int64_t size) { return (size + block_size - 1) / block_size * block_size; }

std::string_view up_to_zero(std::string_view bytes) { return bytes.substr(0, bytes.find('\0')); }

std::optional<int64_t> parse_digits(std::string_view digits, int base) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number, base);
  if (error != std::errc() || end != digits.data() + digits.size() || number < 0) return std::nullopt;
  return number;
}

struct Header {
  std::array<char, block_size> bytes{};

  std::string_view raw(Extent field) const { return {&bytes.at(field.offset), static_cast<size_t>(field.size)}; }
  std::string_view word(Extent field) const { return up_to_zero(raw(field)); }

  /// In octal or, as GNU has it for large ones, in binary.
  std::optional<int64_t> number(Extent field) const {
    if (static_cast<uint8_t>(raw(field)[0]) != 0x80) {
      const std::string_view digits = trimmed(word(field));
      return digits.empty() ? 0 : parse_digits(digits, 8);
    }
    int64_t value = 0;
    for (const char byte : raw(field).substr(1)) {
      if (value > INT64_MAX / 256) return std::nullopt;
      value = (value * 256) + static_cast<uint8_t>(byte);
    }
    return value;
  }

  int64_t checksum() const {
    const auto sum_of = [](std::string_view part) {
      return std::accumulate(part.begin(), part.end(), 0, [](int sum, uint8_t byte) { return sum + byte; });
    };
    return sum_of(raw({0, block_size})) - sum_of(raw(checksum_field)) + (' ' * checksum_field.size);
  }

  std::string name() const {
    const std::string_view prefix = raw(magic_field) == posix_magic ? word(prefix_field) : "";
    return prefix.empty() ? std::string(word(name_field)) : text(prefix, '/', word(name_field));
  }

  void set(Extent field, std::string_view value) {
    std::fill_n(&bytes.at(field.offset), field.size, '\0');
    value.copy(&bytes.at(field.offset), field.size);
  }

  void set_octal(Extent field, int64_t value) {
    std::string digits(field.size - 1, '0');
    for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit, value /= 8)
      *digit = static_cast<char>('0' + (value % 8));
    set(field, digits);
  }
};

/// What earlier headers say of the next member.
struct Overrides {
  std::optional<std::string> name;
  std::optional<std::string> link;
  std::optional<int64_t> size;

  /// Each record is "LENGTH KEY=VALUE\n". False if one is not.
  bool take_pax(std::string_view records) {
    while (!records.empty() && records[0] != '\0') {
      const size_t space = records.find(' ');
      const size_t length = parse_digits(records.substr(0, space), 10).value_or(0);
      const size_t equals = records.find('=');
      if (length > records.size() || equals >= length || space > equals) return false;
      const std::string_view key = records.substr(space + 1, equals - space - 1);
      const std::string_view value = records.substr(equals + 1, length - equals - 2);
      if (key == "path") name = up_to_zero(value);
      if (key == "linkpath") link = value;
      if (key == "size") size = parse_digits(value, 10);
      records.remove_prefix(length);
    }
    return true;
  }
};

[[noreturn]] void refuse_start(const File& file) {
  const std::string start = file.read({0, std::min<int64_t>(file.size(), 8)});
  const std::array<std::pair<std::string_view, const char*>, 5> unpackers{{{"\x1f\x8b", "gunzip"},
                                                                           {"\x28\xb5\x2f\xfd", "unzstd"},
                                                                           {"\xfd"
                                                                            "7zXZ",
                                                                            "unxz"},
                                                                           {"BZh", "bunzip2"},
                                                                           {"\x04\x22\x4d\x18", "unlz4"}}};
  for (const auto& [signature, program] : unpackers) {
    if (!start.starts_with(signature)) continue;
    throw BadInput(file.path(), ": is compressed, so no sample can be read without all before it; run ", program,
                   " on each shard, which hardly makes photos larger, and name the .tar files");
  }
  if (start.starts_with("version ")) throw BadInput(file.path(), ": is only a pointer of Git LFS; run git lfs pull");
  throw BadInput(file.path(), ": is not a tar file; check the path, or fetch the shard again");
}

[[noreturn]] void refuse_damage(const File& file, int64_t at, const char* how) {
  throw BadInput(file.path(), ": is ", how, " at byte ", at, "; fetch or write the shard again, or leave it out");
}

std::string without_dot(std::string name) {
  while (name.starts_with("./")) name.erase(0, 2);
  return name;
}

/// A link whose target is not there stays empty.
void follow_links(std::vector<Member>& members, const std::unordered_map<size_t, std::string>& targets) {
  std::unordered_map<std::string_view, Extent> earlier;
  for (size_t i = 0; !targets.empty() && i < members.size(); ++i) {
    if (members[i].is_link) members[i].contents = earlier[targets.at(i)];
    earlier[members[i].name] = members[i].contents;
  }
}

}  // namespace

File::File(std::string path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) throw BadInput(path_, ": cannot be opened (", last_system_error(), "); check the path");
  size_ = std::max<int64_t>(0, lseek(descriptor_, 0, SEEK_END));
}

File::~File() { close(descriptor_); }

std::string File::read(Extent extent) const {
  std::string bytes(extent.size, '\0');
  read(extent, bytes.data());
  return bytes;
}

bool File::read_if_at_hand(Extent extent, char* into) const {
  const iovec room{into, static_cast<size_t>(extent.size)};
  return preadv2(descriptor_, &room, 1, extent.offset, RWF_NOWAIT) == extent.size;
}

void File::read(Extent extent, char* into) const {
  for (int64_t done = 0; done < extent.size;) {
    const ssize_t got = pread(descriptor_, into + done, extent.size - done, extent.offset + done);
    if (got == 0) refuse_damage(*this, extent.offset + done, "cut short");
    if (got < 0 && errno != EINTR)
      throw BadInput(path_, ": cannot be read (", last_system_error(), "); check the disk");
    done += std::max<ssize_t>(got, 0);
  }
}

void File::announce(Extent extent) const {
  posix_fadvise(descriptor_, extent.offset, extent.size, POSIX_FADV_WILLNEED);
}

std::vector<Member> list_members(const File& file) {
  constexpr int64_t most_bytes_of_overrides = int64_t{16} << 20U;
  if (file.size() < block_size) refuse_start(file);
  std::vector<Member> members;
  std::unordered_map<size_t, std::string> targets;
  Overrides overrides;
  Header header;
  // Empty blocks end an archive, but `cat` may have put another after it.
  for (int64_t at = 0, start = 0; at < file.size();) {
    file.read({at, block_size}, header.bytes.data());
    if (header.bytes == Header().bytes) {
      start = at += block_size;
      continue;
    }
    if (header.number(checksum_field) != header.checksum() || !header.number(size_field)) {
      if (at == 0) refuse_start(file);
      refuse_damage(file, at, "damaged");
    }
    const char type = header.bytes[type_field];
    const bool is_override = type == 'x' || type == 'L' || type == 'K';
    Extent contents{at + block_size, *header.number(size_field)};
    if (!is_override) contents.size = type >= '1' && type <= '6' ? 0 : overrides.size.value_or(contents.size);
    if (contents.size > file.size() - contents.offset) refuse_damage(file, file.size(), "cut short");
    const int64_t here = std::exchange(at, contents.offset + padded(contents.size));
    if (is_override) {
      if (contents.size > most_bytes_of_overrides) refuse_damage(file, here, "damaged");
      const std::string said = file.read(contents);
      if (type == 'x' && !overrides.take_pax(said)) refuse_damage(file, here, "damaged");
      if (type != 'x') (type == 'L' ? overrides.name : overrides.link) = up_to_zero(said);
      continue;
    }
    if (type == '1')
      targets[members.size()] = without_dot(overrides.link.value_or(std::string(header.word(link_field))));
    if (type == '0' || type == '\0' || type == '7' || type == '1') {
      members.push_back({.name = without_dot(overrides.name ? *overrides.name : header.name()),
                         .contents = contents,
                         .record = {start, std::min(at, file.size()) - start},
                         .header = here,
                         .is_link = type == '1'});
    }
    overrides = {};
    start = at;
  }
  follow_links(members, targets);
  return members;
}

std::string new_record(const File& file, const Member& like, const std::string& name, std::string_view contents) {
  Header header;
  file.read({like.header, block_size}, header.bytes.data());
  header.set(link_field, "");
  header.set(prefix_field, "");
  header.set(magic_field, posix_magic);
  header.set(name_field, name);
  std::string record;
  const auto add = [&](char type, std::string_view bytes) {
    header.bytes[type_field] = type;
    header.set_octal(size_field, std::ssize(bytes));
    header.set_octal(checksum_field, header.checksum());
    record.append(header.raw({0, block_size})).append(bytes);
    record.resize(padded(std::ssize(record)));
  };
  if (std::ssize(name) > name_field.size) {
    const std::string rest = text(" path=", name, '\n');
    const size_t digits = text(rest.size() + text(rest.size()).size()).size();  // the length counts its own digits
    add('x', text(rest.size() + digits, rest));
  }
  add('0', contents);
  return record;
}

}  // namespace webdataset
