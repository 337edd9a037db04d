#include "run/row_buffer.hpp"

#include <sluice/embeddings.h>

#include <sluice/data.hpp>
#include <sluice/functions.hpp>

namespace sluice {

void require_column_name(std::string_view name) {
  constexpr std::array<std::string_view, 7> reserved{"", ".", "index", "epoch", "step", "sample", "instance"};
  if (std::ranges::count(reserved, name) > 0 || name.find('/') != std::string_view::npos) {
    throw Error('"', name, "\" cannot name a column: it is reserved, or contains a slash");
  }
}

void RowBuffer::begin_batch(const char* split, int64_t epoch, int64_t step, const Batch& batch) {
  if (split_ != split) {
    split_ = split;
    spans_ = {};
  }
  epoch_ = epoch;
  step_ = step;
  batch_ = &batch;
  for (Span& span : spans_) span.open = false;
}

void RowBuffer::add_rows(Table& table, int64_t count, int64_t epoch, int64_t step) {
  for (const auto& [name, value] : {std::pair("epoch", epoch), std::pair("step", step)}) {
    Column& column = column_for(table, count, name, SLUICE_INT64, {});
    column.bytes.resize(table.rows * sizeof(int64_t));
    std::fill_n(reinterpret_cast<int64_t*>(column.bytes.data()) + table.rows - count, count, value);
  }
  most_rows_ = std::max(most_rows_, table.rows);
}

RowBuffer::Span& RowBuffer::open(int32_t per) {
  static const std::map<int32_t, const char*> tables{
      {SLUICE_PER_SAMPLE, "samples/"}, {SLUICE_PER_INSTANCE, "instances/"}, {SLUICE_PER_EMBEDDING, "embeddings/"}};
  if (!tables.contains(per)) throw Error(per, " is not a SLUICE_PER_ value");
  Span& span = spans_[per];
  if (span.open) return span;
  const bool instances = per == SLUICE_PER_INSTANCE;
  const Tensor indices = (*batch_)[instances ? SLUICE_INSTANCE_INDICES : SLUICE_INDICES];
  if (!indices) throw Error("this batch has no instances to record for");
  if (span.table == nullptr) span.table = &tables_[text(tables.at(per), split_)];
  Table& table = *span.table;
  span.count = indices.size(0);
  span.open = true;
  table.rows += span.count;
  column_for(table, span.count, "index", SLUICE_INT64, {}).append(indices.data(), span.count);
  if (instances) {
    column_for(table, span.count, "instance", SLUICE_INT64, {})
        .append((*batch_)[SLUICE_INSTANCE_IDS].data(), span.count);
  }
  add_rows(table, span.count, epoch_, step_);
  return span;
}

Column& RowBuffer::column_for(Table& table, int64_t count, std::string_view name, sluice_dtype dtype,
                              std::span<const int64_t> row_shape) {
  auto found = std::ranges::find(table.columns, name, &Column::name);
  if (found == table.columns.end()) {
    with_type(dtype, [](auto /*storable*/) {});
    if (element_count(row_shape) == 0) throw Error("the column \"", name, "\" has no values in a row");
    found = table.columns.insert(found, Column{{std::string(name), dtype, {row_shape.begin(), row_shape.end()}}, {}});
  }
  Column& column = *found;
  if (column.dtype != dtype || !std::ranges::equal(column.row_shape, row_shape)) {
    throw Error("the column \"", name, "\" held ", dtype_name(column.dtype), column.row_shape,
                " per row, and now gets ", dtype_name(dtype), row_shape);
  }
  if (column.bytes.size() > (table.rows - count) * column.row_bytes()) {
    throw Error("the column \"", name, "\" was already recorded for these rows; give it another name");
  }
  column.pad_to(table.rows - count);
  bytes_ += count * column.row_bytes();
  return column;
}

Column& RowBuffer::signal_column(int32_t per, std::string_view name, sluice_dtype dtype,
                                 std::span<const int64_t> shape) {
  const Span& span = open(per);
  require_column_name(name);
  if (shape.empty() || shape[0] != span.count) {
    throw Error("the column \"", name, "\" has the shape ", shape, ", but needs one row for each of ", span.count,
                per == SLUICE_PER_INSTANCE ? " instances" : " samples");
  }
  return column_for(*span.table, span.count, name, dtype == SLUICE_BOOL ? SLUICE_UINT8 : dtype, shape.subspan(1));
}

void RowBuffer::record(int32_t per, std::string_view name, const sluice_array& values) {
  signal_column(per, name, values.dtype, shape_of(values)).append(values.data, values.shape[0]);
}

void RowBuffer::record(int32_t per, std::string_view name, Tensor values) {
  if (values.dtype() == SLUICE_FLOAT16 || values.dtype() == SLUICE_BFLOAT16) values = to(values, SLUICE_FLOAT32);
  values = contiguous(values);
  const sluice_tensor_info info = values.info();
  Column& column = signal_column(per, name, info.dtype, {info.shape, static_cast<size_t>(info.rank)});
  if (info.device.type == SLUICE_CPU) {
    column.append(info.data, info.shape[0]);
    return;
  }
  Table& table = *spans_[per].table;
  sluice_tensor* kept = nullptr;
  check(seam_.enqueue(seam_.self, detach(values).get(), &kept));
  held_.push_back({&table, static_cast<size_t>(&column - table.columns.data()), column.rows(), Tensor::take(kept)});
  column.pad_to(table.rows);
}

void RowBuffer::add_metrics(const char* split, int64_t epoch, int64_t step,
                            const std::vector<std::pair<std::string, double>>& metrics) {
  Table& table = tables_[text("metrics/", split)];
  ++table.rows;
  add_rows(table, 1, epoch, step);
  for (const auto& [name, value] : metrics) column_for(table, 1, name, SLUICE_FLOAT64, {}).append(&value, 1);
}

void RowBuffer::read_back() {
  if (held_.empty()) return;
  check(seam_.settle(seam_.self));
  const auto fill = [](const Held& held, const void* from) {
    Column& column = held.table->columns[held.column];
    std::memcpy(column.bytes.data() + (held.row * column.row_bytes()), from, held.values.bytes());
  };
  // One copy for each dtype, rather than one for each tensor.
  std::map<sluice_dtype, std::vector<const Held*>> on_device;
  for (const Held& held : held_) {
    if (held.values.on_cpu()) {
      fill(held, held.values.data());
    } else {
      on_device[held.values.dtype()].push_back(&held);
    }
  }
  for (const auto& [dtype, group] : on_device) {
    std::vector<Tensor> flat;
    for (const Held* held : group) flat.push_back(flatten(held->values));
    const Tensor all = to(cat(flat), cpu);
    const auto* from = static_cast<const char*>(all.data());
    for (const Held* held : group) fill(*held, std::exchange(from, from + held->values.bytes()));
  }
  held_.clear();
}

Tables RowBuffer::take() {
  read_back();
  Tables waiting;
  for (auto& [name, table] : tables_) {
    if (table.rows == 0) continue;
    for (Column& column : table.columns) column.pad_to(table.rows);
    taken_[name] += table.rows;
    const Table& full = waiting[name] = std::exchange(table, Table(table.types()));
    for (size_t i = 0; i < full.columns.size(); ++i)
      table.columns[i].bytes.reserve(full.columns[i].bytes.size() * 9 / 8);
  }
  most_rows_ = 0;
  bytes_ = 0;
  return waiting;
}

RowCounts RowBuffer::counts() const {
  RowCounts counts = taken_;
  for (const auto& [name, table] : tables_) counts[name] += table.rows;
  return counts;
}

}  // namespace sluice
