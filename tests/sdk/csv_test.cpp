#include <sluice/csv.hpp>

#include "files/csv_writer.hpp"
#include "support.hpp"

namespace sluice {
namespace {

using Rows = std::vector<std::vector<std::string>>;

Rows parse(const std::string& contents, std::string_view known_column = {}) {
  CsvReader reader(contents, "t.csv", known_column);
  Rows rows{reader.header()};
  for (std::vector<std::string_view> cells; reader.next(cells);) rows.emplace_back(cells.begin(), cells.end());
  return rows;
}

TEST(sdk, csv_reads_alike_however_it_was_saved) {
  const Rows expected{{"a", "b"}, {"1", "x y"}};
  for (const char* saved : {"a,b\n1,x y", "a;b\r\n1;x y\r\n", "a\tb\r1\tx y\r", "sep=;\na;b\n1;\"x y\"\n;\n",
                            "Title\n\na, b,\n 1 , x y,\n", "\xef\xbb\xbf\"a\",b\n1,x y"}) {
    EXPECT_EQ(parse(to_utf8(saved), "a"), expected) << saved;
  }
}

TEST(sdk, csv_errors_name_the_line) {
  EXPECT_SAYS(parse("a,b\n\"1\n2\",2\n1,2,3\n"), "t.csv, line 4: has 3 cells");
  EXPECT_SAYS(parse("a,b\n1,\"2\n"), "line 2: a quote is never closed");
  EXPECT_SAYS(parse(std::string(20000, ',') + "a"), "limit of 16384 columns");
}

TEST(sdk, csv_that_sluice_writes_reads_back_with_formulas_defused) {
  constexpr std::string_view alphabet = "a1 ,;\"'\n\r\t=-@";
  for (int seed = 0; seed < 2000; ++seed) {
    Random random(seed);
    std::string cell;
    for (int64_t left = random.below(6); left > 0; --left) cell += alphabet[random.below(alphabet.size())];
    CsvWriter csv;
    csv.row("key", "cell");
    csv.row(seed, cell);
    const std::string read = parse(csv.take()).at(1).at(1);
    ASSERT_TRUE(read == cell || read == '\'' + cell) << cell;
    ASSERT_FALSE(read.starts_with('=') || read.starts_with('@') || read.starts_with("-a")) << cell;
  }
}

}  // namespace
}  // namespace sluice
