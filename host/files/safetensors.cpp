#include "files/safetensors.hpp"

#include <xxhash.h>

#include <sluice/functions.hpp>

#include "files/digest.hpp"
#include "files/json.hpp"

namespace sluice {
namespace {

constexpr std::array<std::string_view, 12> dtype_names{"",    "F32", "F64", "F16", "BF16", "I8",
                                                       "I16", "I32", "I64", "U8",  "BOOL", "C64"};
constexpr size_t word_bytes = sizeof(uint64_t);
constexpr size_t max_header_bytes = size_t{100} << 20U;

std::string_view bytes_of_word(const uint64_t& value) { return {reinterpret_cast<const char*>(&value), word_bytes}; }

Tensor read_tensor(const nlohmann::json& entry, std::string_view data) {
  const auto* const known = std::ranges::find(dtype_names, entry.at("dtype").get<std::string>());
  if (known == dtype_names.end() || known->empty())
    throw BadInput("has the unsupported type ", entry["dtype"].get<std::string>());
  const auto dtype = static_cast<sluice_dtype>(known - dtype_names.begin());
  const Shape shape = entry.at("shape");
  const size_t begin = entry.at("data_offsets").at(0);
  const size_t end = entry.at("data_offsets").at(1);
  size_t bytes = bytes_per_element(dtype);
  for (const int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(bytes, extent, &bytes)) throw BadInput("has an impossible shape");
  }
  if (begin > end || end > data.size() || end - begin != bytes)
    throw BadInput("lies outside the file, which may be cut short");
  return Tensor::copy_of(data.data() + begin, shape, dtype);
}

}  // namespace

void write_safetensors(const fs::path& path, const TensorFile& contents, bool checksummed) {
  nlohmann::json header = {{"__metadata__", contents.metadata}};
  size_t offset = 0;
  const auto list = [&](const std::string& name, sluice_dtype dtype, const Shape& shape) {
    const size_t begin = std::exchange(offset, offset + (element_count(shape) * bytes_per_element(dtype)));
    header[name] = {{"dtype", dtype_names.at(dtype)}, {"shape", shape}, {"data_offsets", {begin, offset}}};
  };
  // Wide types go first, so that every tensor is aligned for readers that map the file.
  std::vector<std::pair<std::string, Tensor>> ordered(contents.tensors.begin(), contents.tensors.end());
  std::ranges::stable_sort(ordered, std::greater(),
                           [](const auto& entry) { return bytes_per_element(entry.second.dtype()); });
  for (const auto& [name, tensor] : ordered) list(name, tensor.dtype(), tensor.shape());
  if (checksummed) list("checksum", SLUICE_UINT8, {word_bytes});
  std::string header_text = header.dump();
  header_text.resize((header_text.size() + word_bytes - 1) / word_bytes * word_bytes, ' ');

  PendingFile file(path);
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> hash(XXH3_createState(), XXH3_freeState);
  XXH3_64bits_reset(hash.get());
  const auto write = [&](std::string_view bytes) {
    if (checksummed) XXH3_64bits_update(hash.get(), bytes.data(), bytes.size());
    file.write(bytes);
  };
  write(text(bytes_of_word(header_text.size()), header_text));
  for (const auto& [name, tensor] : ordered) {
    const Tensor plain = contiguous(to(tensor, cpu));
    write({static_cast<const char*>(plain.data()), plain.bytes()});
  }
  if (checksummed) file.write(bytes_of_word(XXH3_64bits_digest(hash.get())));
  file.seal();
}

TensorFile read_safetensors(const fs::path& path, bool checksummed) {
  const std::string bytes = read_file(path);
  const std::string_view all = bytes;
  if (checksummed &&
      (all.size() < word_bytes || !all.ends_with(bytes_of_word(hash_of(all.substr(0, all.size() - word_bytes)))))) {
    throw BadInput(path, ": is damaged: its checksum does not match");
  }
  uint64_t header_size = UINT64_MAX;
  if (all.size() >= word_bytes) std::memcpy(&header_size, all.data(), word_bytes);
  nlohmann::json header;
  if (header_size <= max_header_bytes && header_size <= all.size() - word_bytes) {
    const auto shallow = [](int depth, auto /*event*/, auto& /*value*/) { return depth < 4; };
    header = nlohmann::json::parse(all.substr(word_bytes, header_size), shallow, false);
  }
  if (!header.is_object()) {
    throw BadInput(path,
                   ": is not a safetensors file; write one with safetensors.torch.save_file(model.state_dict(), path)");
  }
  TensorFile contents;
  for (const auto& entry : header.items()) {
    within(text(path, ": \"", entry.key(), '"'), [&] {
      try {
        if (entry.key() != "__metadata__") {
          contents.tensors[entry.key()] = read_tensor(entry.value(), all.substr(word_bytes + header_size));
        } else if (!entry.value().is_null()) {
          entry.value().get_to(contents.metadata);
        }
      } catch (const nlohmann::json::exception&) {
        throw BadInput("its header entry is damaged; save the file again");
      }
    });
  }
  if (checksummed) contents.tensors.erase("checksum");
  return contents;
}

}  // namespace sluice
