#include "analysis/comparison.hpp"

#include <sluice/functions.hpp>

#include "files/digest.hpp"
#include "files/safetensors.hpp"
#include "run/stored_rows.hpp"

namespace sluice {
namespace {

/// A hash of each column that does not depend on how its rows were split into chunks.
std::map<std::string, uint64_t> column_hashes(const RunFolder& folder) {
  std::map<std::string, uint64_t> hashes;
  const StoredRows store(folder);
  for (const std::string& table : store.table_names()) {
    store.scan(table, {}, [&](const Table& chunk) {
      for (const Column& column : chunk.columns) {
        uint64_t& hash = hashes[text(table, '/', column.name)];
        for (size_t at = 0; at < column.bytes.size(); at += column.row_bytes())
          hash = hash_of({&column.bytes[at], column.row_bytes()}, hash);
      }
    });
  }
  return hashes;
}

}  // namespace

Comparison compare_runs(const RunFolder& first, const RunFolder& second) {
  if (read_file(first.weights()) == read_file(second.weights()))
    return {column_hashes(first) == column_hashes(second), 0};
  const TensorFile others = read_safetensors(second.weights());
  double size = 0;
  double distance = 0;
  for (const auto& [name, tensor] : read_safetensors(first.weights()).tensors) {
    if (tensor.dtype() > SLUICE_BFLOAT16) continue;  // counters
    const Tensor own = to(tensor, SLUICE_FLOAT64);
    size = std::hypot(size, to_vector<double>(norm(own))[0]);
    distance = std::hypot(distance, to_vector<double>(norm(own - others.tensors.at(name)))[0]);
  }
  return {false, distance / size};
}

}  // namespace sluice
