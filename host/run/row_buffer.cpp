#include "run/row_buffer.hpp"

#include <sluice/embeddings.h>
#include <sluice/feature_maps.h>

#include <sluice/data.hpp>
#include <sluice/functions.hpp>

namespace sluice {
namespace {

bool is_per_instance(int32_t per) { return per == SLUICE_PER_INSTANCE || per == SLUICE_PER_INSTANCE_EMBEDDING; }

}  // namespace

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
  for (Span& span : spans_) span.count = 0;
}

void RowBuffer::add_rows(Table& table, int64_t count, int64_t epoch, int64_t step) {
  for (const auto& [name, value] : {std::pair("epoch", epoch), std::pair("step", step)}) {
    Column& column = column_for(table, table.rows - count, name, SLUICE_INT64, {});
    column.bytes.resize(table.rows * sizeof(int64_t));
    std::fill_n(reinterpret_cast<int64_t*>(column.bytes.data()) + table.rows - count, count, value);
  }
  bytes_ += 3 * count * sizeof(int64_t);
  most_rows_ = std::max(most_rows_, table.rows);
}

const RowBuffer::Span& RowBuffer::open(int32_t per) {
  constexpr std::array<const char*, 6> tables{"samples/",    "instances/",    nullptr,
                                              "embeddings/", "feature_maps/", "instance_embeddings/"};
  static_assert(SLUICE_PER_SAMPLE == 0 && SLUICE_PER_INSTANCE == 1 && SLUICE_PER_EMBEDDING == 3 &&
                SLUICE_PER_FEATURE_MAP == 4 && SLUICE_PER_INSTANCE_EMBEDDING == 5);
  if (per < 0 || per >= std::ssize(tables) || tables[per] == nullptr) throw Error(per, " is not a SLUICE_PER_ value");
  if (worked_on_ != nullptr) {
    if (per != SLUICE_PER_SAMPLE) throw Error("only samples can be recorded from what was held");
    return *worked_on_;
  }
  Span& span = spans_[per];
  if (span.count > 0) return span;
  const bool instances = is_per_instance(per);
  const Tensor indices = (*batch_)[instances ? SLUICE_INSTANCE_INDICES : SLUICE_INDICES];
  if (!indices) throw Error("this batch has no instances to record for");
  if (span.table == nullptr) span.table = &tables_[text(tables[per], split_)];
  Table& table = *span.table;
  const int64_t first = table.rows;
  span.count = indices.size(0);
  span.stretches.assign(1, {first, span.count});
  table.rows += span.count;
  column_for(table, first, "index", SLUICE_INT64, {}).append(indices.data(), span.count);
  if (instances)
    column_for(table, first, "instance", SLUICE_INT64, {}).append((*batch_)[SLUICE_INSTANCE_IDS].data(), span.count);
  add_rows(table, span.count, epoch_, step_);
  return span;
}

Column& RowBuffer::column_for(Table& table, int64_t first, std::string_view name, sluice_dtype dtype,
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
  if (column.bytes.size() > first * column.row_bytes()) {
    throw Error("the column \"", name, "\" was already recorded for these rows; give it another name");
  }
  column.pad_to(first);
  return column;
}

Column& RowBuffer::signal_column(const Span& span, int32_t per, std::string_view name, sluice_dtype dtype,
                                 std::span<const int64_t> shape) {
  require_column_name(name);
  if (shape.empty() || shape[0] != span.count) {
    throw Error("the column \"", name, "\" has the shape ", shape, ", but needs one row for each of ", span.count,
                is_per_instance(per) ? " instances" : " samples");
  }
  Column& column = column_for(*span.table, span.stretches[0].first, name, dtype == SLUICE_BOOL ? SLUICE_UINT8 : dtype,
                              shape.subspan(1));
  bytes_ += span.count * column.row_bytes();
  return column;
}

void RowBuffer::record(int32_t per, std::string_view name, const sluice_array& values) {
  const Span& span = open(per);
  Column& column = signal_column(span, per, name, values.dtype, shape_of(values));
  const auto* from = static_cast<const char*>(values.data);
  for (const auto& [first, count] : span.stretches) {
    column.pad_to(first);
    column.append(from, count);
    from += count * column.row_bytes();
  }
}

void RowBuffer::record(int32_t per, std::string_view name, Tensor values) {
  if (values.dtype() == SLUICE_FLOAT16 || values.dtype() == SLUICE_BFLOAT16) values = to(values, SLUICE_FLOAT32);
  values = contiguous(values);
  const sluice_tensor_info info = values.info();
  const std::span shape(info.shape, info.rank);
  if (info.device.type == SLUICE_CPU) {
    record(per, name, make_array(info.data, info.dtype, shape));
    return;
  }
  const Span& span = open(per);
  Column& column = signal_column(span, per, name, info.dtype, shape);
  sluice_tensor* kept = nullptr;
  check(seam_.enqueue(seam_.self, (info.requires_grad != 0 ? detach(values) : values).get(), &kept));
  unread_.push_back({span, static_cast<size_t>(&column - span.table->columns.data()), Tensor::take(kept)});
  column.pad_to(span.stretches.back().first + span.stretches.back().count);
}

RowBuffer::PutOff& RowBuffer::put_off_by(const void* owner) {
  Table* table = open(SLUICE_PER_SAMPLE).table;
  for (PutOff& known : put_off_) {
    if (known.owner == owner && known.rows.table == table) return known;
  }
  return put_off_.emplace_back(owner, Span{.table = table});
}

void RowBuffer::hold(const void* owner, std::string_view name, const Tensor& values) {
  const int64_t count = open(SLUICE_PER_SAMPLE).count;
  if (values.rank() == 0 || values.size(0) != count)
    throw Error('"', name, "\" has the shape ", values.shape(), ", but needs one row for each of ", count, " samples");
  put_off_by(owner).values.add(name, values);
}

void RowBuffer::put_off(const void* owner, Work work) {
  PutOff& own = put_off_by(owner);
  const Stretch batch = spans_[SLUICE_PER_SAMPLE].stretches[0];
  std::vector<Stretch>& stretches = own.rows.stretches;
  if (stretches.empty() || stretches.back().first + stretches.back().count != batch.first)
    stretches.push_back({batch.first, 0});
  stretches.back().count += batch.count;
  own.rows.count += batch.count;
  // The first batch does not wait, so that columns come in the order of their signals and a mistake shows at once.
  const bool is_first = !own.work;
  if (is_first) own.work = std::move(work);
  if (is_first || own.values.is_enough()) do_work(own);
}

void RowBuffer::do_work(PutOff& put_off) {
  const Span rows = std::exchange(put_off.rows, {.table = put_off.rows.table});
  if (rows.count == 0) return;
  worked_on_ = &rows;
  const sluice_status status = guard([&] { put_off.work(put_off.values.take(rows.count)); });
  worked_on_ = nullptr;
  check(status);
}

void RowBuffer::add_metrics(const char* split, int64_t epoch, int64_t step,
                            const std::vector<std::pair<std::string, double>>& metrics) {
  Table& table = tables_[text("metrics/", split)];
  ++table.rows;
  add_rows(table, 1, epoch, step);
  for (const auto& [name, value] : metrics)
    column_for(table, table.rows - 1, name, SLUICE_FLOAT64, {}).append(&value, 1);
}

void RowBuffer::read_back() {
  if (unread_.empty()) return;
  check(seam_.settle(seam_.self));
  const auto fill = [](const Unread& unread, const char* from) {
    Column& column = unread.rows.table->columns[unread.column];
    for (const auto& [first, count] : unread.rows.stretches) {
      std::memcpy(column.bytes.data() + (first * column.row_bytes()), from, count * column.row_bytes());
      from += count * column.row_bytes();
    }
  };
  // One copy for each dtype, rather than one for each tensor.
  std::map<sluice_dtype, std::vector<const Unread*>> on_device;
  for (const Unread& unread : unread_) {
    if (unread.values.on_cpu()) {
      fill(unread, static_cast<const char*>(unread.values.data()));
    } else {
      on_device[unread.values.dtype()].push_back(&unread);
    }
  }
  for (const auto& [dtype, group] : on_device) {
    std::vector<Tensor> flat;
    for (const Unread* unread : group) flat.push_back(flatten(unread->values));
    const Tensor all = to(cat(flat), cpu);
    const auto* from = static_cast<const char*>(all.data());
    for (const Unread* unread : group) fill(*unread, std::exchange(from, from + unread->values.bytes()));
  }
  unread_.clear();
}

Tables RowBuffer::take() {
  for (PutOff& own : put_off_) do_work(own);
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
