// A CSV file of edits, which may be the output of `sluice suspects` with verdicts filled in.
#include <sluice/csv.hpp>

#include "run/written_edits.hpp"
#include "tasks/task.hpp"

namespace sluice {
namespace {

constexpr size_t max_file_bytes = size_t{256} << 20U;

/// What `accept`, `keep` and `discard` mean in a row of `sluice suspects --table instances`.
void resolve_verdict_on_box(Edit& edit, const std::string& issue, const std::string& suggested,
                            const std::string& suggested_box) {
  const std::string action = lower_case(edit.action);
  const auto become = [&](const char* other, const std::string& value) {
    std::tie(edit.action, edit.value) = std::pair(other, value);
  };
  if (issue == "missing" && action == "discard")
    throw BadInput("discard would leave out the whole photo; for a proposed box use accept or dismiss");
  if (issue == "missing" && (action == "keep" || (action == "dismiss" && edit.value.empty())))
    become("dismiss", suggested_box);
  if (action != "accept") return;
  if (issue == "class") become("relabel", suggested);
  if (issue == "box") become("move", suggested_box);
  if (issue == "spurious") become("discard", "");
  if (issue == "missing") become("add", text(suggested, ' ', suggested_box));
}

}  // namespace

std::vector<WrittenEdit> read_edits_file(const fs::path& file, const Catalog& catalog) {
  const std::string contents = read_text_file(file, max_file_bytes);
  CsvReader reader(contents, file, "action");
  if (reader.find("sample") < 0 || reader.find("action") < 0) {
    throw BadInput(reader.place(), ": the header must have the columns sample, action and value, but has ",
                   reader.header());
  }
  const std::array columns{reader.find("sample"),   reader.find("action"),        reader.find("value"),
                           reader.find("instance"), reader.find("split"),         reader.find("suggested"),
                           reader.find("issue"),    reader.find("suggested_box"), reader.find("fingerprint")};
  const bool is_from_a_run = std::ranges::any_of(std::array{"fingerprint", "flagged", "prediction", "epoch"},
                                                 [&](const char* printed) { return reader.find(printed) >= 0; });
  std::vector<WrittenEdit> edits;
  for (std::vector<std::string_view> cells; reader.next(cells);) {
    const auto cell = [&](int i) {
      return std::string(columns[i] >= 0 && columns[i] < std::ssize(cells) ? cells[columns[i]] : "");
    };
    Edit typed{.sample = cell(0), .action = cell(1), .value = cell(2), .instance = cell(3), .split = cell(4)};
    if (typed.action.empty() && typed.value.empty()) continue;  // a suspect that was left alone
    if (typed.action.empty()) throw BadInput(reader.place(), ": has a value but no action; write one, such as relabel");
    if (columns[7] >= 0) within(reader.place(), [&] { resolve_verdict_on_box(typed, cell(6), cell(5), cell(7)); });
    if (lower_case(typed.action) == "accept") {
      if (catalog.labels.task().has_boxes())
        throw BadInput(
            reader.place(),
            ": accept needs the columns issue, suggested and suggested_box, from sluice suspects --table instances");
      if (columns[5] < 0) throw BadInput(reader.place(), ": accept needs the column suggested; add it, or relabel");
      typed.action = "relabel";
      typed.value = cell(5);
    }
    edits.push_back({.edit = typed, .place = reader.place(), .is_from_a_run = is_from_a_run});
    if (!cell(8).empty()) edits.back().key = within(reader.place(), [&] { return SampleKey::parse(cell(8)); });
  }
  return edits;
}

}  // namespace sluice
