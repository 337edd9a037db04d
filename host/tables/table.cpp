#include "tables/table.hpp"

#include <algorithm>

namespace sluice {

void Column::append(const void* data, int64_t count) {
  const auto* first = static_cast<const char*>(data);
  bytes.insert(bytes.end(), first, first + (count * row_bytes()));
}

void Column::pad_to(int64_t total) {
  const size_t filled = bytes.size();
  if (filled >= total * row_bytes()) return;
  bytes.resize(total * row_bytes());
  with_type(dtype, [&]<class T>(T) {
    std::fill_n(reinterpret_cast<T*>(bytes.data() + filled), (bytes.size() - filled) / sizeof(T), missing<T>);
  });
}

Table::Table(const std::vector<ColumnType>& types) {
  for (const ColumnType& type : types) columns.push_back({type, {}});
}

const Column* Table::find(std::string_view name) const {
  const auto found = std::ranges::find(columns, name, &Column::name);
  return found != columns.end() ? &*found : nullptr;
}

const Column& Table::at(std::string_view name) const {
  const Column* column = find(name);
  if (column == nullptr) throw Error("a table lacks the column \"", name, '"');
  return *column;
}

size_t Table::bytes() const {
  size_t total = 0;
  for (const Column& column : columns) total += column.bytes.size();
  return total;
}

void add_columns(std::vector<ColumnType>& all, const std::vector<ColumnType>& more) {
  for (const ColumnType& type : more) {
    const auto known = std::ranges::find(all, type.name, &ColumnType::name);
    if (known == all.end()) {
      all.push_back(type);
    } else if (known->row_shape != type.row_shape) {
      throw Error("the column \"", type.name, "\" has rows of shape ", known->row_shape, " and of shape ",
                  type.row_shape);
    } else if (known->dtype != type.dtype) {
      known->dtype = SLUICE_FLOAT64;  // a plugin changed the type between attempts
    }
  }
}

}  // namespace sluice
