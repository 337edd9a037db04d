// Where the members of a tar file lie, in the ustar, GNU and pax formats. Libraries for tar read a stream, and do not
// tell.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace webdataset {

struct Extent {
  int64_t offset = 0;
  int64_t size = 0;

  int64_t end() const { return offset + size; }
};

/// Any thread may read.
class File {
 public:
  explicit File(std::string path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  const std::string& path() const { return path_; }
  int64_t size() const { return size_; }
  std::string read(Extent extent) const;
  /// False, with nothing read, if that would mean waiting for the disk.
  bool read_if_at_hand(Extent extent, char* into) const;
  void read(Extent extent, char* into) const;
  /// Has the system fetch it meanwhile.
  void announce(Extent extent) const;

 private:
  std::string path_;
  int descriptor_;
  int64_t size_ = 0;
};

struct Member {
  std::string name;  ///< without a leading "./"
  Extent contents;   ///< a hard link's are those of its target
  Extent record;     ///< its headers, its own contents and their padding
  int64_t header = 0;
  bool is_link = false;
};

/// The files in it, in their order. Refuses one that is compressed, damaged or cut short.
std::vector<Member> list_members(const File& file);

/// The record of a file that has the owner, mode and time of `like`.
std::string new_record(const File& file, const Member& like, const std::string& name, std::string_view contents);

}  // namespace webdataset
