#include <fstream>
#include <sluice/text_file.hpp>

#include "files/scratch.hpp"
#include "support.hpp"

namespace sluice {
namespace {

using namespace std::string_literals;

std::string read_as(const std::string& bytes, const std::optional<std::string>& encoding = "") {
  const ScratchFolder scratch;
  std::ofstream(scratch.path() / "t.txt", std::ios::binary) << bytes;
  return read_text_file(scratch.path() / "t.txt", SIZE_MAX, encoding);
}

TEST(sdk, text_is_in_the_encoding_that_its_mark_or_its_declaration_names) {
  EXPECT_EQ(read_as("\xff\xfez\0\x3d\xd8\x00\xde"s), "z😀");
  EXPECT_EQ(read_as("\xfe\xff\0z"s), "z");
  EXPECT_EQ(read_as("\xff\xfe\0\0z\0\0\0"s), "z");
  EXPECT_EQ(read_as("\xef\xbb\xbfé", "windows-1252"), "é");
  EXPECT_EQ(read_as("<?xml version='1.0' encoding = 'koi8-r'?>\xcb"), "<?xml version='1.0' encoding = 'koi8-r'?>к");
  EXPECT_EQ(read_as("<?xml encoding='utf-8'?>\xe9", "latin1"), "<?xml encoding='utf-8'?>é");
  EXPECT_EQ(read_as("<?xml encoding=\"utf-16\"?>é"), "<?xml encoding=\"utf-16\"?>é");
  EXPECT_EQ(read_as(std::string(100000, '\x80'), "windows-1252").size(), 300000);
}

TEST(sdk, text_that_is_not_utf8_is_refused_with_its_line_and_the_way_on) {
  EXPECT_SAYS(read_as("é\ncaf\xe9\n"), R"(line 2: has a byte that is not UTF-8; correct that line, or set "encoding")");
  EXPECT_SAYS(read_as("caf\xe9", std::nullopt), "save the file in the encoding UTF-8");
  EXPECT_SAYS(read_as("a\0b\0"s), R"(set "encoding" to "UTF-16LE")");
  EXPECT_SAYS(read_as("\xff\xfe\n\0\x3d\xd8z\0"s), "line 2: has a byte that is not UTF-16LE");
}

TEST(sdk, the_sound_start_of_utf8_ends_at_the_first_fault) {
  std::string sound;
  for (int i = 0; i < 1500; ++i) sound += "aé猫😀";
  EXPECT_TRUE(is_utf8(sound));
  for (const char* fault : {"\x80", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe7\x8c"})
    EXPECT_EQ(utf8_prefix(sound + fault + "é"), sound.size());
}

TEST(sdk, a_name_that_is_not_utf8_is_shown_with_its_bytes) { EXPECT_EQ(to_utf8("caf\xe9 é\x80"), R"(caf\xe9 é\x80)"); }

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
