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

std::shared_ptr<const void> mapped(const fs::path& path, size_t bytes) {
  const python::File file(std::fopen(path.c_str(), "rbe"));
  void* start = file ? mmap(nullptr, bytes, PROT_READ, MAP_SHARED, fileno(file.get()), 0) : MAP_FAILED;
  if (start == MAP_FAILED) throw Error(path, ": cannot be read (", last_system_error(), ')');
  return {start, [bytes](void* memory) { munmap(memory, bytes); }};
}

/// Takes `count` values from the front of `bytes`.
template <class T>
std::span<const T> take(std::string_view& bytes, size_t count) {
  if (bytes.size() / sizeof(T) < count) throw Error("the tokenizer's output ends early");
  const std::span values(reinterpret_cast<const T*>(bytes.data()), count);
  bytes.remove_prefix(values.size_bytes());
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

void Tokens::add(const Tokenizer& tokenizer, const Texts& texts, int64_t max_length) {
  const std::string key =
      text(python::fingerprint(tokenizer.folder), ' ', max_length, ' ', texts.per_row(), ' ', texts.bytes());
  const fs::path file = tables::prepared_path("tokens", key, [&](const fs::path& output) {
    const fs::path input = output.parent_path() / "texts";
    tables::write_to_cache(input, texts.bytes());
    python::run("tokenizing", {{"step", "encode"},
                               {"folder", tokenizer.folder},
                               {"texts", input},
                               {"per_row", texts.per_row()},
                               {"max_length", max_length},
                               {"output", output}});
    fs::remove(input);
  });
  const size_t bytes = fs::file_size(file);
  const std::shared_ptr<const void> mapping = mapped(file, bytes);
  std::string_view rest(static_cast<const char*>(mapping.get()), bytes);
  const size_t rows = take<uint64_t>(rest, 1)[0];
  const int64_t first_row = std::ssize(starts_);
  std::ranges::copy(take<int32_t>(rest, rows), std::back_inserter(full_lengths_));
  const std::span<const int32_t> lengths = take<int32_t>(rest, rows);
  size_t count = 0;
  for (const int32_t each : lengths) starts_.push_back(std::exchange(count, count + each));
  const int32_t* all_ids = take<int32_t>(rest, count).data();
  parts_.push_back({first_row, mapping, lengths.data(), all_ids, take<uint8_t>(rest, count).data()});
}

}  // namespace texts
