#include <fstream>
#include <sluice/text_file.hpp>

#include "files/scratch.hpp"
#include "support.hpp"

namespace sluice {
namespace {

using namespace std::string_literals;

std::string read_as(const std::string& bytes, const std::string& encoding) {
  const ScratchFolder scratch;
  std::ofstream(scratch.path() / "t.txt", std::ios::binary) << bytes;
  return read_text_file(scratch.path() / "t.txt", SIZE_MAX, encoding);
}

TEST(sdk, text_in_other_encodings_becomes_utf8) {
  EXPECT_EQ(to_utf8("caf\xe9 \x80"), "café €");
  EXPECT_EQ(to_utf8("\xff\xfez\0\x3d\xd8\x00\xde"s), "z😀");
  EXPECT_EQ(to_utf8("\0a\0b"s), "ab");
  EXPECT_EQ(to_utf8(std::string(10000, '\x80')).size(), 30000);
}

TEST(sdk, text_with_undefined_bytes_or_half_a_pair_stays_readable) {
  EXPECT_EQ(to_utf8("\x81\x8d\x8f\x90\x9dz"), "\u0081\u008d\u008f\u0090\u009dz");
  EXPECT_EQ(to_utf8("\xff\xfe\x3d\xd8z\0\x00\xde\x3d\xd8!"s), "\ufffdz\ufffd\ufffd");
}

TEST(sdk, text_in_a_named_encoding_is_read_strictly) {
  EXPECT_EQ(read_as("\x94\x4c\n", "shift_jis"), "猫\n");
  EXPECT_EQ(read_as("\xef\xbb\xbfz", "utf-8"), "z");
  EXPECT_EQ(read_as("\xf9\xec\xe5\xed", "windows-1255"), "שלום");
  EXPECT_SAYS(read_as("a\r\nb\r\nit\x92s", "utf-8"), "t.txt, line 3: has a byte that is not utf-8");
  EXPECT_SAYS(read_as("a\n\xf7\xbf\xbf\xbf", "utf-8"), "t.txt, line 2");
  EXPECT_SAYS(read_as("a\rb\xc3", "utf-8"), "t.txt, line 2");
  EXPECT_SAYS(read_as("a", "klingon"), "t.txt: this system does not know the encoding \"klingon\"");
}

TEST(sdk, lack_of_memory_is_told_in_words_with_its_place) {
  EXPECT_SAYS(throw std::bad_alloc(), "out of memory");
  EXPECT_SAYS(within("t.csv", [] { throw std::bad_alloc(); }), "t.csv: out of memory");
}

}  // namespace
}  // namespace sluice
