#include "run/provenance.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "data/fingerprint.hpp"
#include "files/digest.hpp"

namespace sluice {
namespace {

std::map<std::string, int64_t> sizes_of_named_files(const PluginChoice& dataset) {
  std::map<std::string, int64_t> sizes;
  for (const Option& option : dataset.plugin->declared_options) {
    const auto* path = std::get_if<std::string>(&dataset.options.at(option.name));
    std::error_code unreadable;
    if (option.type == SLUICE_VALUE_PATH && path != nullptr && fs::is_regular_file(*path, unreadable))
      sizes[*path] = static_cast<int64_t>(fs::file_size(*path));
  }
  return sizes;
}

/// A table that is saved again may spell its numbers in another way, and have its columns in another order.
uint32_t digest_of_cell(const std::string& column, const std::string& cell) {
  double number = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), number);
  const bool is_exact = error == std::errc() && end == cell.data() + cell.size() && std::abs(number) < 1e15;
  const std::string_view bytes(reinterpret_cast<const char*>(&number), sizeof number);
  return static_cast<uint32_t>(hash_of(is_exact ? bytes : std::string_view(cell), hash_of(column)));
}

std::vector<Provenance::Row> trace_rows(const Source& source, int64_t count) {
  std::vector<Provenance::Row> rows(count);
  std::map<std::string, int64_t> counters;  // the columns that count the rows so far, to their first numbers
  bool is_first = true;
  for (int64_t index = 0; index < count; ++index) {
    if (source.position_of(index) < 0) continue;
    Fields fields;
    if (guard([&] { fields = source.show(index); }) != SLUICE_OK || fields.empty()) return {};
    for (const auto& [column, cell] : fields) {
      rows[index].cells += digest_of_cell(column, cell);
      if (!is_first && !counters.contains(column)) continue;
      const int64_t number = parse_integer(cell).value_or(-1);
      if (number < index || number > INT32_MAX ||
          counters.try_emplace(column, number - index).first->second != number - index)
        counters.erase(column);
    }
    is_first = false;
  }
  for (int64_t index = 0; index < count; ++index) {
    if (source.position_of(index) < 0) continue;
    rows[index].unnumbered = rows[index].cells;
    for (const auto& [column, first] : counters) rows[index].unnumbered -= digest_of_cell(column, text(first + index));
  }
  return rows;
}

}  // namespace

uint64_t hash_of_named_files(const PluginChoice& dataset) {
  constexpr int64_t most_bytes_of_one = int64_t{256} << 20U;
  uint64_t hash = 0;  // a sum, so that their names and order do not matter
  for (const auto& [path, size] : sizes_of_named_files(dataset))
    hash += hash_of(text(size), hash_of_file(path.c_str(), size, most_bytes_of_one));
  return hash;
}

uint64_t hash_of_fields(const Fields& fields) {
  uint64_t hash = 0;
  for (const auto& [name, value] : fields) hash = hash_of(value, hash_of(name, hash));
  return hash;
}

Provenance::Dataset trace_dataset(const PluginChoice& choice, const Source& source, int64_t count, bool at_any_cost) {
  // To show a row, a table reads its whole file again.
  constexpr int64_t most_bytes = int64_t{2} << 20U;
  constexpr int64_t most_samples = 1024;
  if (source.is_sharded()) return {};  // the fingerprint has its files
  Provenance::Dataset traced{.files = hash_of_named_files(choice)};
  int64_t bytes = 0;
  for (const auto& [path, size] : sizes_of_named_files(choice)) bytes += size;
  const int64_t samples = source.can_identify() && bytes <= most_bytes ? std::min(count, most_samples) : 0;
  for (int64_t i = 0; i < samples; ++i) {
    const int64_t index = i * count / samples;
    Fields fields;
    if (guard([&] { fields = source.show(index); }) == SLUICE_OK && !fields.empty())
      traced.shown[index] = hash_of_fields(fields);
  }
  if (source.can_identify() && bytes > 0 && (bytes <= most_bytes || at_any_cost) && !reads_files(source, count))
    traced.rows = trace_rows(source, count);
  return traced;
}

uint64_t seal_of(const RunFolder& folder, const Json& config) {
  struct stat lock{};
  if (lstat(folder.lock().c_str(), &lock) != 0 || !S_ISREG(lock.st_mode) || lock.st_uid != geteuid()) return 0;
  return hash_of(
      text(lock.st_ino, ' ', lock.st_ctim.tv_sec, ' ', lock.st_ctim.tv_nsec, dump(config.value("data", Json()))));
}

void write_provenance(const RunFolder& folder, const Provenance& provenance) {
  Json datasets = Json::object();
  for (const auto& [name, own] : provenance.datasets) {
    std::vector<uint32_t> rows;
    for (const Provenance::Row& row : own.rows) rows.insert(rows.end(), {row.cells, row.unnumbered});
    datasets[name] = {{"files", own.files}, {"shown", own.shown}, {"rows", rows}};
  }
  write_json(folder.provenance(), {{"format", 1}, {"seal", provenance.seal}, {"datasets", datasets}}, -1);
}

Provenance read_provenance(const RunFolder& folder) {
  Provenance provenance;
  if (!fs::exists(folder.provenance())) return provenance;
  const Json stored = read_stored_json(folder.provenance());
  from_stored(folder.provenance(), [&] {
    provenance.seal = stored.at("seal");
    for (const auto& item : stored.at("datasets").items()) {
      Provenance::Dataset& own = provenance.datasets[item.key()];
      own.files = item.value().at("files");
      item.value().at("shown").get_to(own.shown);
      const std::vector rows = item.value().value("rows", std::vector<uint32_t>());
      for (size_t i = 0; i + 1 < rows.size(); i += 2) own.rows.push_back({rows[i], rows[i + 1]});
    }
  });
  return provenance;
}

}  // namespace sluice
