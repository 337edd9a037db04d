// Data on standard output, lines on standard error, and the wording that they share.
#pragma once

#include <sluice/host.hpp>
#include <vector>

namespace sluice {

/// With control characters in caret notation, such as ^[, unless they are `allowed`.
std::string printable(std::string_view words, std::string_view allowed = "");
/// Writes data to standard output; if that is a terminal, as printable lines.
void print(std::string_view output);
/// Writes a printable message, over any progress bar. Its further lines are indented, so that users' text cannot pass
/// for another message.
void print_line(std::string_view line);
/// Draws `bar` on the terminal's last line, until the next print_line.
void draw_bar(std::string_view bar);
bool on_terminal();
/// Ranks other than 0 keep quiet about what every rank would say.
void silence_notes();
/// Silences notes and warnings while it lives.
class Quiet {
 public:
  Quiet();
  Quiet(const Quiet&) = delete;
  Quiet& operator=(const Quiet&) = delete;
  ~Quiet();

 private:
  bool was_silenced_;
};
void log_message(int32_t level, const char* message);

std::string fixed(double number, int decimals);
std::string significant(double number, int digits);
/// With leading zeros, so that names sort.
std::string padded(int64_t number, int digits);
/// Such as "1 sample" or "2 samples".
std::string counted(int64_t count, std::string_view noun);
/// The first few, and how many more there are.
std::string listed(const std::vector<std::string>& names, size_t most = 5);
std::string duration_text(double seconds);
std::string bytes_text(double bytes);
std::string joined(const std::vector<std::string>& parts, std::string_view separator = ", ");
/// The candidate that `word` is most likely a slip for, or "".
std::string closest(std::string_view word, const std::vector<std::string>& candidates);
/// `did you mean "x"?`, or else a list of the candidates.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates);
/// One word of a shell command.
std::string shell_quoted(std::string_view word);
/// Rows as aligned columns of printable text.
std::string aligned(std::vector<std::vector<std::string>> rows, std::string_view indent = "");

}  // namespace sluice
