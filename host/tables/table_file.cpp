#include "tables/table_file.hpp"

#include <highfive/highfive.hpp>
#include <mutex>

#include "files/json.hpp"

namespace sluice {
namespace {

namespace h5 = HighFive;

constexpr int64_t format_version = 1;

/// An HDF5 property that HighFive has no class for.
struct Property {
  herr_t (*set)(hid_t);
  void apply(hid_t list) const {
    if (set(list) < 0) throw Error("HDF5 refuses a setting; use a build of it with its usual filters");
  }
};
// Sealed files never change, so locks could only let a reader get in the run's way.
constexpr Property no_locks{[](hid_t list) { return H5Pset_file_locking(list, false, true); }};
// So that the same rows give the same bytes.
constexpr Property no_time_stamps{[](hid_t list) { return H5Pset_obj_track_times(list, false); }};
constexpr Property checksums{H5Pset_fletcher32};
constexpr size_t chunk_bytes = size_t{1} << 18U;
// Columns are gone through from start to end, and HDF5 would keep 8 MiB of each.
constexpr Property small_cache{[](hid_t list) { return H5Pset_cache(list, 0, 101, 2 * chunk_bytes, 1); }};

template <class List, class... Properties>
List list_of(const Properties&... properties) {
  List list;
  (list.add(properties), ...);
  return list;
}

h5::FileAccessProps file_access() {
  static std::once_flag silenced;
  std::call_once(silenced, [] { h5::register_logging_callback([](const auto&... /*message*/) {}); });
  H5dont_atexit();  // its exit handler crashes on a file whose write has failed
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  // From 1.10 on, the index of a column's chunks has checksums too.
  return list_of<h5::FileAccessProps>(no_locks, small_cache, h5::FileVersionBounds(H5F_LIBVER_V110, H5F_LIBVER_V110));
}

/// The system's words for why HDF5's last call failed, or "" if it was not the system that refused.
std::string system_refusal() {
  int number = 0;
  const auto find_errno = [](unsigned /*depth*/, const H5E_error2_t* error, void* found) -> herr_t {
    constexpr std::string_view mark = "errno = ";
    const char* at = error->desc != nullptr ? std::strstr(error->desc, mark.data()) : nullptr;  // NOLINT(*-data-usage)
    if (at != nullptr) std::from_chars(at + mark.size(), at + std::strlen(at), *static_cast<int*>(found));
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, find_errno, &number);
  return number != 0 ? std::generic_category().message(number) : "";
}

/// Notes the system's part in a failure as it happens, since HighFive keeps only HDF5's own words.
class FailureWatch {
 public:
  FailureWatch() { H5Eset_auto2(H5E_DEFAULT, note, this); }
  FailureWatch(const FailureWatch&) = delete;
  FailureWatch& operator=(const FailureWatch&) = delete;
  ~FailureWatch() { H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr); }
  const std::string& system_reason() const { return reason_; }

 private:
  static herr_t note(hid_t /*stack*/, void* self) {
    std::string& reason = static_cast<FailureWatch*>(self)->reason_;
    if (reason.empty()) reason = system_refusal();
    return 0;
  }
  std::string reason_;
};

template <class Work>
void reading(const fs::path& path, const char* damage, const Work& work) {
  const FailureWatch watch;
  try {
    work();
  } catch (const h5::Exception&) {
    if (watch.system_reason().empty()) throw DamagedFile(path, damage);
    throw Error(path, ": cannot be read (", watch.system_reason(), ')');
  }
}

h5::DataType type_of(sluice_dtype dtype) {
  return with_type(dtype, []<class T>(T) { return h5::create_datatype<T>(); });
}

sluice_dtype dtype_of_column(const h5::DataSet& column) {
  for (const sluice_dtype dtype :
       {SLUICE_FLOAT32, SLUICE_FLOAT64, SLUICE_INT8, SLUICE_INT16, SLUICE_INT32, SLUICE_INT64, SLUICE_UINT8}) {
    if (column.getDataType() == type_of(dtype)) return dtype;
  }
  throw h5::DataTypeException("a type that Sluice does not write");
}

std::vector<size_t> extents(int64_t rows, const ColumnType& type) {
  std::vector<size_t> all{static_cast<size_t>(rows)};
  all.insert(all.end(), type.row_shape.begin(), type.row_shape.end());
  return all;
}

h5::Selection select_rows(const h5::DataSet& column, int64_t first, int64_t count, const ColumnType& type) {
  std::vector<size_t> start(1 + type.row_shape.size());
  start[0] = first;
  return column.select(start, extents(count, type));
}

/// Chunks with checksums. Fletcher's sum of zeros is zero, so a chunk that is wiped together with its sum would pass;
/// deflate's frame catches that, even at level 0. Only wide rows, such as masks, are worth compressing, but not the
/// steps of an embedding or a feature map, which look like noise. Instances come by the million, and their whole
/// numbers shrink to a few bits once the bytes of equal place are together.
h5::DataSetCreateProps storage_for(int64_t rows, const ColumnType& type, bool of_instances) {
  constexpr size_t compressed_from_row_bytes = 256;
  const bool shuffles = of_instances && (type.dtype == SLUICE_INT64 || type.dtype == SLUICE_INT32);
  const bool compresses = shuffles || (type.row_bytes() >= compressed_from_row_bytes && type.dtype != SLUICE_INT16 &&
                                       type.dtype != SLUICE_INT8);
  const auto most_rows = static_cast<int64_t>(std::clamp<size_t>(chunk_bytes / type.row_bytes(), 1, 16384));
  const int64_t chunks = (rows + most_rows - 1) / most_rows;
  const std::vector<size_t> chunk = extents((rows + chunks - 1) / chunks, type);
  auto storage =
      list_of<h5::DataSetCreateProps>(no_time_stamps, h5::Chunking(std::vector<hsize_t>(chunk.begin(), chunk.end())));
  if (shuffles) storage.add(h5::Shuffle());
  storage.add(h5::Deflate(compresses ? 1 : 0));
  storage.add(checksums);
  return storage;
}

std::string file_of(const h5::Object& object) {
  std::string name(std::max<ssize_t>(H5Fget_name(object.getId(), nullptr, 0), 0), '\0');
  H5Fget_name(object.getId(), name.data(), name.size() + 1);
  return name;
}

TableLayout read_layout(const h5::Group& table, const std::string& file, int64_t& chunk_rows) {
  TableLayout layout;
  for (const std::string& name : table.listObjectNames(h5::IndexType::CRT_ORDER)) {
    const h5::DataSet column = table.getDataSet(name);
    const std::vector<size_t> size = column.getDimensions();
    if (size.empty()) throw h5::DataSpaceException("a column without rows");
    // HDF5 lets a column take its values from any file of the reader's.
    const h5::DataSetCreateProps storage = column.getCreatePropertyList();
    if (H5Pget_external_count(storage.getId()) != 0 || H5Pget_layout(storage.getId()) == H5D_VIRTUAL ||
        file_of(column) != file)
      throw h5::DataSetException("a column that is stored elsewhere");
    hsize_t in_a_chunk = 1;
    if (H5Pget_layout(storage.getId()) == H5D_CHUNKED) H5Pget_chunk(storage.getId(), 1, &in_a_chunk);
    chunk_rows = std::max(chunk_rows, static_cast<int64_t>(in_a_chunk));
    layout.rows = static_cast<int64_t>(size[0]);
    layout.columns.push_back({name, dtype_of_column(column), Shape(size.begin() + 1, size.end())});
  }
  return layout;
}

}  // namespace

struct TableFileWriter::Open {
  h5::File file;
  std::vector<h5::DataSet> columns;
};

template <class Work>
void TableFileWriter::writing(const Work& work) {
  const FailureWatch watch;
  std::string failure;
  try {
    work();
  } catch (const h5::Exception& error) {
    failure = error.what();
  }
  // HighFive closes in destructors, which cannot throw, so the watch may know of a failure that nothing else shows.
  if (!watch.system_reason().empty()) failure = watch.system_reason();
  if (failure.empty()) return;
  static auto& abandoned = *new std::vector<std::unique_ptr<Open>>;  // HDF5 crashes on closing what it could not write
  abandoned.push_back(std::move(open_));
  pending_.fail(failure);
}

TableFileWriter::TableFileWriter(const fs::path& path, int64_t attempt) : pending_(path) {
  const h5::FileAccessProps access = file_access();
  writing([&] {
    open_ = std::make_unique<Open>(
        h5::File(pending_.temporary(), h5::File::Truncate, list_of<h5::FileCreateProps>(no_time_stamps), access));
    open_->file.createAttribute("sluice_format", format_version);
    open_->file.createAttribute("attempt", attempt);
  });
}

TableFileWriter::~TableFileWriter() = default;

void TableFileWriter::end_table() {
  if (written_ != layout_.rows) throw Error("a table got ", written_, " of its ", layout_.rows, " rows");
  open_->file.flush();  // so that a full disk shows here, and not in the middle of closing
  open_->columns.clear();
}

void TableFileWriter::begin_table(const std::string& name, const TableLayout& layout) {
  writing([&] {
    if (!open_->columns.empty()) end_table();
    layout_ = layout;
    written_ = 0;
    const auto in_order = list_of<h5::GroupCreateProps>(
        no_time_stamps, h5::LinkCreationOrder(h5::CreationOrder::Tracked | h5::CreationOrder::Indexed));
    const std::string kind = name.substr(0, name.find('/'));
    if (!open_->file.exist(kind)) open_->file.createGroup(kind, in_order);
    h5::Group group = open_->file.createGroup(name, in_order);
    for (const ColumnType& type : layout.columns) {
      open_->columns.push_back(group.createDataSet(type.name, h5::DataSpace(extents(layout.rows, type)),
                                                   type_of(type.dtype),
                                                   storage_for(layout.rows, type, kind == "instances")));
    }
  });
}

void TableFileWriter::append(const Table& rows) {
  if (rows.rows == 0) return;
  writing([&] {
    for (size_t i = 0; i < layout_.columns.size(); ++i) {
      Column absent{layout_.columns[i], {}};
      const Column* column = rows.find(absent.name);
      if (column == nullptr) {
        absent.pad_to(rows.rows);
        column = &absent;
      }
      select_rows(open_->columns[i], written_, rows.rows, *column)
          .write_raw(column->bytes.data(), type_of(column->dtype));
    }
    written_ += rows.rows;
  });
  pending_.start_syncing();
}

int64_t TableFileWriter::seal() {
  writing([&] {
    end_table();
    open_.reset();
  });
  const auto bytes = static_cast<int64_t>(fs::file_size(pending_.temporary()));
  pending_.seal();
  return bytes;
}

struct TableFile::Open {
  Open(const fs::path& path, const h5::FileAccessProps& access) : file(path, h5::File::ReadOnly, access) {}
  h5::File file;
};

TableFile::TableFile(fs::path path, bool keep_open) : path_(std::move(path)) {
  const h5::FileAccessProps access = file_access();
  reading(path_, "it is cut short, or its contents cannot be listed", [&] {
    const auto open = std::make_shared<Open>(path_, access);
    const h5::File& file = open->file;
    require_format(path_, file.getAttribute("sluice_format").read<int64_t>(), format_version);
    attempt_ = file.getAttribute("attempt").read<int64_t>();
    for (const std::string& kind : file.listObjectNames()) {
      if (kind != "samples" && kind != "instances" && kind != "embeddings" && kind != "feature_maps" &&
          kind != "instance_embeddings" && kind != "metrics")
        continue;
      for (const std::string& split : file.getGroup(kind).listObjectNames()) {
        const std::string table = text(kind, '/', split);
        tables_[table] = read_layout(file.getGroup(table), file_of(file), chunk_rows_[table]);
      }
    }
    if (keep_open) kept_ = open;
  });
}

void TableFile::read(const std::string& table, int64_t first, int64_t count, Table& into) const {
  const h5::FileAccessProps access = file_access();
  reading(path_, "a checksum does not match", [&] {
    const h5::Group group = (kept_ ? kept_ : std::make_shared<Open>(path_, access))->file.getGroup(table);
    const std::vector<ColumnType>& present = tables_.at(table).columns;
    for (Column& column : into.columns) {
      if (std::ranges::find(present, column.name, &ColumnType::name) == present.end()) {
        column.pad_to(into.rows + count);
        continue;
      }
      column.bytes.resize((into.rows + count) * column.row_bytes());
      select_rows(group.getDataSet(column.name), first, count, column)
          .read_raw(column.bytes.data() + (into.rows * column.row_bytes()), type_of(column.dtype));
    }
    into.rows += count;
  });
}

}  // namespace sluice
