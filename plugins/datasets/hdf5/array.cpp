#include "array.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "lzf.hpp"

namespace h5 {
namespace {

using sluice::BadInput;

constexpr H5Z_filter_t lzf_filter = 32000;

size_t filter_lzf(unsigned flags, size_t /*count*/, const unsigned* /*settings*/, size_t bytes, size_t* room,
                  void** buffer) {
  if ((flags & H5Z_FLAG_REVERSE) == 0) return 0;
  const auto unpacked = unpack_lzf({static_cast<const uint8_t*>(*buffer), bytes}, UINT32_MAX);
  void* larger = unpacked && !unpacked->empty() ? H5resize_memory(*buffer, unpacked->size()) : nullptr;
  if (larger == nullptr) return 0;
  *buffer = std::memcpy(larger, unpacked->data(), unpacked->size());
  return *room = unpacked->size();
}

std::vector<std::string> arrays_in(hid_t file) {
  std::vector<std::string> names;
  const auto collect = [](hid_t /*root*/, const char* name, const H5O_info2_t* object, void* out) -> herr_t {
    auto& list = *static_cast<std::vector<std::string>*>(out);
    if (object->type == H5O_TYPE_DATASET) list.emplace_back(name);
    return list.size() < 30 ? 0 : 1;
  };
  H5Ovisit3(file, H5_INDEX_NAME, H5_ITER_INC, collect, &names, H5O_INFO_BASIC);
  return names;
}

hid_t memory_type(sluice_dtype dtype) {
  switch (dtype) {
    case SLUICE_UINT8: return H5T_NATIVE_UINT8;
    case SLUICE_INT64: return H5T_NATIVE_INT64;
    case SLUICE_FLOAT32: return H5T_NATIVE_FLOAT;
    default: return H5T_NATIVE_DOUBLE;
  }
}

void refuse_broken_link(hid_t file, const std::string& name, const std::string& place) {
  H5L_info2_t link{};
  if (H5Lget_info2(file, name.c_str(), &link, H5P_DEFAULT) < 0 || link.type != H5L_TYPE_EXTERNAL) return;
  std::vector<char> packed(link.u.val_size);
  const char* other_file = "";
  const char* other_name = "";
  H5Lget_val(file, name.c_str(), packed.data(), packed.size(), H5P_DEFAULT);
  H5Lunpack_elink_val(packed.data(), packed.size(), nullptr, &other_file, &other_name);
  throw BadInput(place, ": is a link to \"", other_name, "\" in ", other_file,
                 ", which is missing or damaged; put it back");
}

}  // namespace

bool has_array(const std::string& path, const std::string& name) {
  return static_cast<bool>(Handle(H5Dopen2(*open_file(path), name.c_str(), H5P_DEFAULT)));
}

Array::Array(const std::string& path, const std::string& name, size_t cache_bytes)
    : place_(sluice::text(path, ": ", name)) {
  H5dont_atexit();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  static const H5Z_class2_t lzf{H5Z_CLASS_T_VERS, lzf_filter, 0, 1, "lzf", nullptr, nullptr, filter_lzf};
  H5Zregister(&lzf);
  if (access(path.c_str(), R_OK) != 0)
    throw BadInput(path,
                   errno == ENOENT ? ": does not exist; check the path" : ": may not be read; check its permissions");
  if (std::filesystem::is_directory(path)) throw BadInput(path, ": is a folder; name the file in it");
  const Handle file = open_file(path);
  if (!file)
    throw BadInput(path, ": is not a whole HDF5 file, or is still open for writing; close it, or write it again");
  const Handle caching(H5Pcreate(H5P_DATASET_ACCESS));
  H5Pset_chunk_cache(*caching, 100003, cache_bytes, 1.0);
  dataset_ = Handle(H5Dopen2(*file, name.c_str(), *caching));
  if (!dataset_) refuse_broken_link(*file, name, place_);
  if (!dataset_) throw BadInput(path, ": has no array \"", name, "\"; it has ", arrays_in(*file));

  std::array<hsize_t, H5S_MAX_RANK> extents{};
  const int rank = H5Sget_simple_extent_dims(*Handle(H5Dget_space(*dataset_)), extents.data(), nullptr);
  shape_.assign(extents.begin(), extents.begin() + std::max(rank, 0));
  double row = 1;
  for (int i = 1; i < rank; ++i) row *= static_cast<double>(extents[i]);
  if (rank < 1 || rank > SLUICE_MAX_RANK || shape_[0] < 1 || shape_[0] > INT32_MAX || row < 1 || row > 1 << 28) {
    throw BadInput(place_, ": has the shape ", shape_,
                   "; it needs a row for each sample, of 1 to 2^28 values in up to 5 dimensions");
  }
  const Handle type(H5Dget_type(*dataset_));
  const H5T_class_t kind = H5Tget_class(*type);
  if (kind == H5T_INTEGER && H5Tget_size(*type) == 1 && H5Tget_sign(*type) == H5T_SGN_NONE) {
    dtype_ = SLUICE_UINT8;
  } else if (kind == H5T_INTEGER || kind == H5T_ENUM || kind == H5T_FLOAT) {
    dtype_ = kind == H5T_FLOAT ? SLUICE_FLOAT32 : SLUICE_INT64;
  } else if (kind != H5T_STRING) {
    throw BadInput(place_, ": holds records, complex numbers or rows of varying length; save it as a plain array");
  }
  may_overflow_ = kind == H5T_INTEGER && H5Tget_size(*type) == 8 && H5Tget_sign(*type) == H5T_SGN_NONE;
  extents[0] = 1;
  one_row_ = Handle(H5Screate_simple(rank, extents.data(), nullptr));
  storage_.emplace(*dataset_, place_);
}

double Array::fill_value() const {
  double fill = 0;
  if (dtype_ != 0) H5Pget_fill_value(*Handle(H5Dget_create_plist(*dataset_)), H5T_NATIVE_DOUBLE, &fill);
  return fill;
}

void Array::read(int64_t first, int64_t rows, sluice_dtype as, void* into) const {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // it is per thread
  std::array<hsize_t, SLUICE_MAX_RANK> start{static_cast<hsize_t>(first)};
  std::array<hsize_t, SLUICE_MAX_RANK> size{static_cast<hsize_t>(rows)};
  std::copy(shape_.begin() + 1, shape_.end(), size.begin() + 1);
  const Handle selected(H5Dget_space(*dataset_));
  H5Sselect_hyperslab(*selected, H5S_SELECT_SET, start.data(), nullptr, size.data(), nullptr);
  const Handle several(rows == 1 ? H5I_INVALID_HID
                                 : H5Screate_simple(static_cast<int>(shape_.size()), size.data(), nullptr));
  const herr_t status =
      H5Dread(*dataset_, memory_type(as), several ? *several : *one_row_, *selected, H5P_DEFAULT, into);
  storage_->require_unchanged(first, rows);  // afterwards, so that it vouches for what was read
  if (status < 0) {
    throw BadInput(place_, ": cannot be read from row ", first,
                   "; it is damaged, or its compression is neither gzip nor lzf");
  }
  if (!may_overflow_ || as != SLUICE_INT64) return;
  const std::span values(static_cast<const int64_t*>(into), rows * width());
  if (const auto clamped = std::ranges::find(values, INT64_MAX); clamped != values.end()) {
    throw BadInput(place_, ": row ", first + ((clamped - values.begin()) / width()),
                   " has a number too large for a signed 64-bit integer; save the array as real numbers");
  }
}

std::vector<std::string> Array::read_strings() const {
  const Handle type(H5Dget_type(*dataset_));
  const size_t width = H5Tget_size(*type);
  std::vector<char> raw(sluice::element_count(shape_) * width);
  const herr_t status = H5Dread(*dataset_, *type, H5S_ALL, H5S_ALL, H5P_DEFAULT, raw.data());
  storage_->require_unchanged(0, rows());
  if (status < 0) throw BadInput(place_, ": cannot be read; write it again");
  const bool varies = H5Tis_variable_str(*type) > 0;
  std::vector<std::string> words;
  for (size_t at = 0; at < raw.size(); at += width) {
    char* separate = nullptr;
    if (varies) std::memcpy(static_cast<void*>(&separate), &raw[at], sizeof separate);
    words.push_back(separate != nullptr ? separate : std::string(&raw[at], strnlen(&raw[at], width)));
    H5free_memory(separate);
  }
  return words;
}

}  // namespace h5
