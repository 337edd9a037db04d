#include "cli/commands.hpp"
#include "curation/log.hpp"

namespace sluice {

void curate(const fs::path& run, const fs::path& edits_file) {
  const RunFolder folder = RunFolder::existing(run);
  const std::vector<Edit> edits = read_edits_file(edits_file, Catalog::read(folder));
  if (edits.empty()) {
    warn(edits_file, ": has no row with an action, so nothing was recorded");
    return;
  }
  const int64_t entry = EditLog(folder).append(edits);
  info("recorded ", edits.size(), edits.size() == 1 ? " edit" : " edits", " as entry ", entry,
       ". A live run takes them up now, and any other when it goes on with --resume");
}

}  // namespace sluice
