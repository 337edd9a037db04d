#include "cli/commands.hpp"
#include "run/reader.hpp"

namespace sluice {

void curate(const fs::path& run, const fs::path& edits_file) {
  const RunReader reader(run);
  const std::vector<Edit> edits = read_edits_file(edits_file, reader.catalog());
  if (edits.empty()) {
    warn(edits_file, ": has no row with an action, so nothing was recorded");
    return;
  }
  const int64_t entry = EditLog(reader.folder()).append(edits);
  info("recorded ", edits.size(), edits.size() == 1 ? " edit" : " edits", " as entry ", entry,
       ". A live run takes them up now, and any other when it goes on with --resume; for a finished run, raise epochs "
       "too");
}

}  // namespace sluice
