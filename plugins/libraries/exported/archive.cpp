#include "archive.hpp"

#include <zip.h>

#include <filesystem>

namespace exported {
namespace {

using sluice::BadInput;

constexpr int format_version = 2;
constexpr int max_depth = 16;
constexpr uint64_t max_graph_bytes = uint64_t{64} << 20U;
constexpr uint64_t max_archive_bytes = uint64_t{64} << 30U;

}  // namespace

sluice_dtype dtype_named(const std::string& name) {
  for (sluice_dtype dtype = SLUICE_FLOAT32; dtype <= SLUICE_COMPLEX128; ++dtype) {
    if (name == sluice::dtype_name(dtype)) return dtype;
  }
  throw BadInput("the type ", name, " is not supported");
}

Archive::Archive(const std::string& path, std::string remedy)
    : zip_(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard), remedy_(std::move(remedy)) {
  if (!std::filesystem::exists(path)) throw BadInput("does not exist; check the path, or ", remedy_);
  if (!zip_ || zip_name_locate(zip_.get(), "model.json", 0) < 0) throw BadInput("is not an exported model; ", remedy_);
  if (std::filesystem::file_size(path) > max_archive_bytes) throw BadInput("is larger than the limit of 64 GiB");
  if (size_of("model.json") > max_graph_bytes) throw BadInput("its graph is larger than the limit of 64 MiB");
  std::string graph(size_of("model.json"), '\0');
  read("model.json", graph.data(), graph.size());
  model_ = Json::parse(graph, [](int depth, auto /*event*/, auto& /*value*/) {
    if (depth > max_depth) throw BadInput("its graph is nested deeper than the limit of ", max_depth);
    return true;
  });
  if (model_.at("format") > format_version) {
    throw BadInput("has format version ", model_["format"].dump(), ", and this Sluice reads up to ", format_version,
                   "; use a newer Sluice");
  }
}

uint64_t Archive::size_of(const std::string& name) const {
  zip_stat_t entry;
  if (zip_stat(zip_.get(), name.c_str(), 0, &entry) != 0) throw BadInput("lacks ", name, "; ", remedy_);
  // Weights hardly shrink, so a huge ratio means an archive made to exhaust memory.
  if (entry.size > max_graph_bytes && (entry.size > max_archive_bytes || entry.size / 100 > entry.comp_size)) {
    throw BadInput(name, " would unpack to ", entry.size, " bytes, past the limit; ", remedy_);
  }
  return entry.size;
}

void Archive::read(const std::string& name, void* into, uint64_t bytes) const {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen(zip_.get(), name.c_str(), 0), zip_fclose);
  char beyond = 0;  // reading past the end is what verifies the checksum
  if (!file || zip_fread(file.get(), into, bytes) != static_cast<int64_t>(bytes) ||
      zip_fread(file.get(), &beyond, 1) != 0) {
    throw BadInput(name, " is damaged; ", remedy_);
  }
}

sluice::Tensor Archive::tensor(const Json& entry) const {
  const sluice::Shape shape = entry.at("shape");
  const sluice_dtype dtype = dtype_named(entry.at("dtype"));
  uint64_t bytes = sluice::bytes_per_element(dtype);
  const bool overflows = std::ranges::any_of(
      shape, [&](int64_t extent) { return extent < 0 || __builtin_mul_overflow(bytes, extent, &bytes); });
  const std::string file = entry.at("file");
  if (overflows || bytes != size_of(file)) throw BadInput(file, " has the wrong size; ", remedy_);
  sluice::Tensor tensor = sluice::Tensor::empty(shape, dtype);
  if (bytes > 0) read(file, tensor.data(), bytes);
  return tensor;
}

}  // namespace exported
