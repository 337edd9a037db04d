#include "tokens.hpp"

#include "tables/prepared_file.hpp"

namespace texts {
namespace {

using namespace sluice;
namespace fs = std::filesystem;

/// Raise it when what tokenizing.py writes changes.
constexpr int cache_format = 2;

/// A folder goes by its files, other than the model's weights.
std::string key_of(const std::string& source) {
  static const std::set<fs::path> weights{".safetensors", ".bin", ".pt", ".pth", ".ckpt", ".h5", ".msgpack", ".onnx"};
  std::error_code failure;
  if (!fs::is_directory(source, failure)) return text(cache_format, " name ", source);
  const fs::directory_iterator listing(source, failure);
  if (failure) throw BadInput(source, ": cannot be listed (", failure.message(), "); check its permissions");
  std::set<std::string> files;
  for (const fs::directory_entry& entry : listing) {
    if (entry.is_regular_file(failure) && !weights.contains(entry.path().extension()))
      files.insert(text(entry.path().filename(), '/', python::fingerprint(entry)));
  }
  return text(cache_format, " folder ", files);
}

void write_texts(const fs::path& path, const Texts& texts) {
  std::ofstream file(path, std::ios::binary);
  file << texts.bytes();
  file.close();
  if (!file)
    throw BadInput(path, ": cannot be written (", last_system_error(), "); free some space, or set SLUICE_CACHE");
}

/// Takes `count` values from the front of `bytes`.
template <class T>
std::vector<T> take(std::string_view& bytes, size_t count) {
  if (bytes.size() / sizeof(T) < count) throw Error("the tokenizer's output ends early");
  std::vector<T> values = from_bytes<T>(bytes.substr(0, count * sizeof(T)));
  bytes.remove_prefix(count * sizeof(T));
  return values;
}

}  // namespace

void Texts::add(std::string_view prompt, std::string_view text) {
  const auto size = static_cast<uint32_t>(prompt.size() + text.size());
  bytes_.append(reinterpret_cast<const char*>(&size), sizeof size).append(prompt).append(text);
}

Tokenizer::Tokenizer(const std::string& source)
    : folder(python::cached("tokenizers", key_of(source), [&](const fs::path& into) {
        python::run("tokenizing", {{"step", "fetch"}, {"source", source}, {"folder", into}});
      })) {
  const auto about = nlohmann::json::parse(read_file(folder / "about.json"), nullptr, false);
  if (!about.is_object()) throw BadInput(folder, ": is damaged; delete that folder, and it is made again");
  vocabulary = about.at("vocabulary");
  rules = about.at("rules");
  limit = about.at("limit");
  for (const std::string name : about.at("inputs"))
    inputs.push_back({.name = name, .varies = true, .padding = about.at("padding").at(name)});
}

Tokens::Tokens(const Tokenizer& tokenizer, const Texts& texts, int64_t max_length) {
  const std::string key =
      text(python::fingerprint(tokenizer.folder), ' ', max_length, ' ', texts.per_row(), ' ', texts.bytes());
  const std::string file = tables::prepared_file("tokens", key, [&](const fs::path& output) {
    const fs::path input = output.parent_path() / "texts";
    write_texts(input, texts);
    python::run("tokenizing", {{"step", "encode"},
                               {"folder", tokenizer.folder},
                               {"texts", input},
                               {"per_row", texts.per_row()},
                               {"max_length", max_length},
                               {"output", output}});
    fs::remove(input);
  });
  std::string_view rest = file;
  const size_t rows = take<uint64_t>(rest, 1)[0];
  full_lengths_ = take<int32_t>(rest, rows);
  starts_.push_back(0);
  for (const int32_t length : take<int32_t>(rest, rows)) starts_.push_back(starts_.back() + length);
  ids_ = take<int32_t>(rest, starts_.back());
  types_ = take<uint8_t>(rest, starts_.back());
}

}  // namespace texts
