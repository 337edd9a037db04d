#include "store/table_file.hpp"

#include <hdf5.h>

#include "files/json.hpp"

namespace sluice {
namespace {

constexpr int64_t format_version = 1;
/// Wide rows are masks and the like, which shrink many times over. Plain numbers hardly do.
constexpr size_t compressed_from_row_bytes = 256;
constexpr size_t chunk_bytes = size_t{1} << 18U;

template <class Result>
Result checked(Result result) {
  if (result >= 0) return result;
  const int cause = errno;
  std::string reason = "an HDF5 call failed";
  const auto innermost = [](unsigned depth, const H5E_error2_t* error, void* out) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(out) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, innermost, &reason);
  throw Error(reason.find("errno") != std::string::npos ? std::generic_category().message(cause) : reason);
}

Hdf5Id file_access() {
  H5dont_atexit();  // its exit handler crashes on a file whose write has failed
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  Hdf5Id access(H5Pcreate(H5P_FILE_ACCESS));
  // Sealed files never change, so locks could only let a reader get in the run's way.
  checked(H5Pset_file_locking(*access, false, true));
  checked(H5Pset_libver_bounds(*access, H5F_LIBVER_V18, H5F_LIBVER_V18));
  return access;
}

/// Without time stamps, so that the same rows give the same bytes.
Hdf5Id creation_properties(hid_t kind) {
  Hdf5Id properties(H5Pcreate(kind));
  checked(H5Pset_obj_track_times(*properties, false));
  return properties;
}

hid_t native_type(sluice_dtype dtype) {
  switch (dtype) {
    case SLUICE_FLOAT32: return H5T_NATIVE_FLOAT;
    case SLUICE_FLOAT64: return H5T_NATIVE_DOUBLE;
    case SLUICE_INT8: return H5T_NATIVE_INT8;
    case SLUICE_INT16: return H5T_NATIVE_INT16;
    case SLUICE_INT32: return H5T_NATIVE_INT32;
    case SLUICE_INT64: return H5T_NATIVE_INT64;
    default: return H5T_NATIVE_UINT8;
  }
}

sluice_dtype dtype_of_dataset(hid_t dataset) {
  const Hdf5Id type(H5Dget_type(dataset));
  for (const sluice_dtype dtype :
       {SLUICE_FLOAT32, SLUICE_FLOAT64, SLUICE_INT8, SLUICE_INT16, SLUICE_INT32, SLUICE_INT64, SLUICE_UINT8}) {
    if (H5Tequal(*type, native_type(dtype)) > 0) return dtype;
  }
  throw Error("a column has a type that Sluice does not write");
}

std::vector<hsize_t> extents(int64_t rows, const ColumnType& type) {
  std::vector<hsize_t> all{static_cast<hsize_t>(rows)};
  for (const int64_t extent : type.row_shape) all.push_back(extent);
  return all;
}

Hdf5Id dataspace(int64_t rows, const ColumnType& type) {
  const std::vector<hsize_t> size = extents(rows, type);
  return Hdf5Id(H5Screate_simple(static_cast<int>(size.size()), size.data(), nullptr));
}

Hdf5Id select_rows(hid_t dataset, int64_t first, int64_t count, const ColumnType& type) {
  Hdf5Id space(H5Dget_space(dataset));
  const std::vector<hsize_t> size = extents(count, type);
  std::vector<hsize_t> start(size.size());
  start.at(0) = first;
  checked(H5Sselect_hyperslab(*space, H5S_SELECT_SET, start.data(), nullptr, size.data(), nullptr));
  return space;
}

void write_attribute(hid_t file, const char* name, int64_t value) {
  const Hdf5Id attribute(
      H5Acreate2(file, name, H5T_NATIVE_INT64, *Hdf5Id(H5Screate(H5S_SCALAR)), H5P_DEFAULT, H5P_DEFAULT));
  checked(H5Awrite(*attribute, H5T_NATIVE_INT64, &value));
}

int64_t read_attribute(hid_t file, const char* name) {
  const Hdf5Id attribute(H5Aopen(file, name, H5P_DEFAULT));
  if (H5Sget_simple_extent_npoints(*Hdf5Id(H5Aget_space(*attribute))) != 1)
    throw Error("an attribute is not one number");
  int64_t value = 0;
  checked(H5Aread(*attribute, H5T_NATIVE_INT64, &value));
  return value;
}

std::vector<std::string> children(hid_t file, const std::string& group, H5_index_t order) {
  std::vector<std::string> names;
  const auto collect = [](hid_t /*group*/, const char* name, const H5L_info2_t* /*link*/, void* out) -> herr_t {
    static_cast<std::vector<std::string>*>(out)->emplace_back(name);
    return 0;
  };
  if (checked(H5Lexists(file, group.c_str(), H5P_DEFAULT)) > 0) {
    checked(H5Literate_by_name2(file, group.c_str(), order, H5_ITER_INC, nullptr, collect, &names, H5P_DEFAULT));
  }
  return names;
}

TableLayout read_layout(hid_t file, const std::string& table) {
  TableLayout layout;
  for (const std::string& name : children(file, table, H5_INDEX_CRT_ORDER)) {
    const Hdf5Id dataset(H5Dopen2(file, text(table, '/', name).c_str(), H5P_DEFAULT));
    std::array<hsize_t, H5S_MAX_RANK> size{};
    const int rank = checked(H5Sget_simple_extent_dims(*Hdf5Id(H5Dget_space(*dataset)), size.data(), nullptr));
    layout.rows = static_cast<int64_t>(size[0]);
    layout.columns.push_back(
        {name, dtype_of_dataset(*dataset), Shape(size.begin() + 1, size.begin() + std::max(rank, 1))});
  }
  return layout;
}

Hdf5Id open_for_reading(const fs::path& path) { return Hdf5Id(H5Fopen(path.c_str(), H5F_ACC_RDONLY, *file_access())); }

}  // namespace

Hdf5Id::Hdf5Id(int64_t id) : id_(checked(id)) {}

Hdf5Id& Hdf5Id::operator=(Hdf5Id&& other) noexcept {
  std::swap(id_, other.id_);
  return *this;
}

Hdf5Id::~Hdf5Id() {
  if (id_ >= 0) H5Idec_ref(id_);
}

void Hdf5Id::close() { checked(H5Idec_ref(std::exchange(id_, -1))); }

template <class Work>
void TableFileWriter::writing(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    pending_.fail(error.what());
  }
}

TableFileWriter::TableFileWriter(const fs::path& path, int64_t attempt) : pending_(path) {
  writing([&] {
    const Hdf5Id access = file_access();
    file_ =
        Hdf5Id(H5Fcreate(pending_.temporary().c_str(), H5F_ACC_TRUNC, *creation_properties(H5P_FILE_CREATE), *access));
    write_attribute(*file_, "sluice_format", format_version);
    write_attribute(*file_, "attempt", attempt);
  });
}

void TableFileWriter::close_table() {
  if (written_ != layout_.rows) throw Error("a table got ", written_, " of its ", layout_.rows, " rows");
  for (Hdf5Id& dataset : datasets_) dataset.close();
  datasets_.clear();
}

void TableFileWriter::begin_table(const std::string& name, const TableLayout& layout) {
  writing([&] {
    close_table();
    layout_ = layout;
    written_ = 0;
    const Hdf5Id in_order = creation_properties(H5P_GROUP_CREATE);
    checked(H5Pset_link_creation_order(*in_order, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED));
    const std::string kind = name.substr(0, name.find('/'));
    if (checked(H5Lexists(*file_, kind.c_str(), H5P_DEFAULT)) == 0) {
      Hdf5Id(H5Gcreate2(*file_, kind.c_str(), H5P_DEFAULT, *in_order, H5P_DEFAULT)).close();
    }
    const Hdf5Id group(H5Gcreate2(*file_, name.c_str(), H5P_DEFAULT, *in_order, H5P_DEFAULT));
    for (const ColumnType& type : layout.columns) {
      const Hdf5Id properties = creation_properties(H5P_DATASET_CREATE);
      if (type.row_bytes() >= compressed_from_row_bytes && layout.rows > 0) {
        const auto chunk =
            extents(std::clamp<int64_t>(static_cast<int64_t>(chunk_bytes / type.row_bytes()), 1, layout.rows), type);
        checked(H5Pset_chunk(*properties, static_cast<int>(chunk.size()), chunk.data()));
        checked(H5Pset_deflate(*properties, 1));
      }
      datasets_.emplace_back(H5Dcreate2(*group, type.name.c_str(), native_type(type.dtype),
                                        *dataspace(layout.rows, type), H5P_DEFAULT, *properties, H5P_DEFAULT));
    }
  });
}

void TableFileWriter::append(const Table& rows) {
  writing([&] {
    for (size_t i = 0; i < datasets_.size() && rows.rows > 0; ++i) {
      Column absent{layout_.columns[i], {}};
      const Column* column = rows.find(absent.name);
      if (column == nullptr) {
        absent.pad_to(rows.rows);
        column = &absent;
      }
      checked(H5Dwrite(*datasets_[i], native_type(column->dtype), *dataspace(rows.rows, *column),
                       *select_rows(*datasets_[i], written_, rows.rows, *column), H5P_DEFAULT, column->bytes.data()));
    }
    written_ += rows.rows;
  });
}

int64_t TableFileWriter::seal() {
  writing([&] {
    close_table();
    file_.close();
  });
  const auto bytes = static_cast<int64_t>(fs::file_size(pending_.temporary()));
  pending_.seal();
  return bytes;
}

TableFile::TableFile(fs::path path, bool keep_open) : path_(std::move(path)) {
  within(text(path_, ": cannot be read"), [&] {
    Hdf5Id file = open_for_reading(path_);
    require_format(path_, read_attribute(*file, "sluice_format"), format_version);
    attempt_ = read_attribute(*file, "attempt");
    for (const char* kind : {"samples", "instances", "metrics"}) {
      for (const std::string& split : children(*file, kind, H5_INDEX_NAME)) {
        tables_[text(kind, '/', split)] = read_layout(*file, text(kind, '/', split));
      }
    }
    if (keep_open) kept_ = std::move(file);
  });
}

void TableFile::read(const std::string& table, int64_t first, int64_t count, Table& into) const {
  within(text(path_, ": cannot be read"), [&] {
    const Hdf5Id opened = kept_ ? Hdf5Id() : open_for_reading(path_);
    const std::vector<ColumnType>& present = tables_.at(table).columns;
    for (Column& column : into.columns) {
      if (std::ranges::find(present, column.name, &ColumnType::name) == present.end()) {
        column.pad_to(into.rows + count);
        continue;
      }
      column.bytes.resize((into.rows + count) * column.row_bytes());
      const Hdf5Id dataset(H5Dopen2(kept_ ? *kept_ : *opened, text(table, '/', column.name).c_str(), H5P_DEFAULT));
      checked(H5Dread(*dataset, native_type(column.dtype), *dataspace(count, column),
                      *select_rows(*dataset, first, count, column), H5P_DEFAULT,
                      column.bytes.data() + (into.rows * column.row_bytes())));
    }
    into.rows += count;
  });
}

}  // namespace sluice
