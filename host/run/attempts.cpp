#include "run/attempts.hpp"

namespace sluice {

std::vector<Attempt> read_attempts(const fs::path& file) {
  const Json stored = read_stored_json(file);
  std::vector<Attempt> attempts;
  from_stored(file, [&] {
    for (const Json& a : stored.at("attempts"))
      attempts.push_back({a.at("attempt"), a.at("step"), a.at("ranks"), a.at("kept_rows"), a.at("changes"),
                          a.at("config"), a.value("model_hash", uint64_t{0})});
  });
  if (attempts.empty()) refuse_damaged(file);
  return attempts;
}

void write_attempts(const fs::path& file, const std::vector<Attempt>& attempts) {
  Json list = Json::array();
  for (const Attempt& attempt : attempts) {
    list.push_back({{"attempt", attempt.number},
                    {"step", attempt.step},
                    {"ranks", attempt.ranks},
                    {"kept_rows", attempt.kept_rows},
                    {"changes", attempt.changes},
                    {"config", attempt.config},
                    {"model_hash", attempt.model_hash}});
  }
  write_json(file, {{"format", 1}, {"attempts", list}});
}

}  // namespace sluice
