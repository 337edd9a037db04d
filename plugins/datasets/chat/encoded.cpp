#include "encoded.hpp"

#include "tables/prepared_file.hpp"

namespace chats {

using namespace sluice;

EncodedChats::EncodedChats(const Request& request) {
  namespace fs = std::filesystem;
  constexpr int cache_format = 2;  // raise it when what chat_tokens.py writes changes
  nlohmann::json arguments{{"source", request.source},
                           {"template", request.chat_template.own},
                           {"date", request.chat_template.date},
                           {"max_length", request.max_length}};
  const std::string key = text(cache_format, request.tokenizer.folder.filename(), request.digest, arguments.dump());
  const std::string file = tables::prepared_file("chats", key, [&](const fs::path& output) {
    const fs::path input = output.parent_path() / "chats.jsonl";
    std::ofstream lines(input, std::ios::binary);
    request.write(lines);
    lines.close();
    if (!lines)
      throw BadInput(input, ": cannot be written (", last_system_error(), "); free some space, or set SLUICE_CACHE");
    arguments.update({{"chats", input}, {"output", output}});
    python::run("chat_tokens", arguments);
    fs::remove(input);
  });

  std::string_view rest = file;
  const auto take = [&](size_t bytes) { return std::exchange(rest, rest.substr(bytes)).substr(0, bytes); };
  const nlohmann::json about = nlohmann::json::parse(take(rest.find('\n') + 1));
  about.at("vocabulary").get_to(vocabulary);
  about.at("refusals").get_to(refusals);
  template_digest = about.at("template");
  uses_date = about.at("uses_date");
  has_plain_template = about.at("has_plain_template");
  about.at("adaptations").get_to(adaptations);
  const size_t rows = about.at("rows");
  needed_lengths_ = from_bytes<int32_t>(take(rows * sizeof(int32_t)));
  starts_.push_back(0);
  for (const int32_t length : from_bytes<int32_t>(take(rows * sizeof(int32_t))))
    starts_.push_back(starts_.back() + length);
  ids_ = from_bytes<int32_t>(take(starts_.back() * sizeof(int32_t)));
  trained_ = from_bytes<uint8_t>(take(starts_.back()));
}

}  // namespace chats
