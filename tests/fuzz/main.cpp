// libFuzzer's entry points, for the parser that SLUICE_PARSER names. Any failure but BadInput is a finding.
#include <random>

#include "files/json.hpp"
#include "parsers.hpp"
#include "plugins/host_table.hpp"
#include "terminal/messages.hpp"

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t capacity);

namespace sluice::fuzz {
namespace {

void collect_values(Json& value, std::vector<Json*>& all) {
  for (Json& part : value) {
    all.push_back(&part);
    if (part.is_structured()) collect_values(part, all);
  }
}

/// Changed bytes seldom leave valid JSON, and so would test little but the JSON library.
void change_a_value(Json& root, std::minstd_rand& random) {
  static const Json odd_values = Json::parse(
      R"([null, true, 0, 1, 2, -1, 0.5, 255, 2147483648, 9223372036854775807, -9223372036854775808, 1e300, "", [], {}])");
  std::vector<Json*> all;
  collect_values(root, all);
  if (all.empty()) return;
  Json& value = *all[random() % all.size()];
  const auto any_part = [&] { return std::next(value.begin(), static_cast<int>(random() % value.size())); };
  const bool has_parts = value.is_structured() && !value.empty();
  const size_t kind = random() % 5;
  if (kind == 0) {
    value = Json(*all[random() % all.size()]);
  } else if (kind == 1 && has_parts) {
    value.erase(any_part());
  } else if (kind == 2 && has_parts && value.is_array()) {
    value.push_back(Json(*any_part()));
  } else if (kind < 4 && value.is_string()) {
    std::string letters = value;
    const size_t size = letters.size();
    letters.resize(size + 8);
    value = letters.substr(0, LLVMFuzzerMutate(letters.data(), size, letters.size()));
  } else {
    value = odd_values[random() % odd_values.size()];
  }
}

}  // namespace
}  // namespace sluice::fuzz

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t capacity, unsigned seed) {
  std::minstd_rand random(seed);
  sluice::Json json = sluice::Json::parse(std::string_view(data, size), nullptr, false);
  if (!json.is_structured() || random() % 8 == 0) return LLVMFuzzerMutate(data, size, capacity);
  sluice::fuzz::change_a_value(json, random);
  return sluice::dump(json).copy(data, capacity);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const auto parse = [] {
    sluice::install_host_table();
    sluice::silence_notes();
    sluice::fuzz::Parsers all = sluice::fuzz::parsers_of_data();
    all.merge(sluice::fuzz::parsers_of_runs());
    return all.at(std::getenv("SLUICE_PARSER"));
  }();
  try {
    parse({data, size});
  } catch (const sluice::BadInput&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
