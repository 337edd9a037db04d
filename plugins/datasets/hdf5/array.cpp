#include "array.hpp"

#include <hdf5.h>

#include <algorithm>
#include <filesystem>

#include "lzf.hpp"

namespace h5 {
namespace {

using sluice::BadInput;

constexpr H5Z_filter_t lzf_filter = 32000;

std::shared_ptr<hid_t> own(hid_t id) {
  return {new hid_t(id), [](const hid_t* held) {
            if (*held >= 0) H5Idec_ref(*held);
            delete held;
          }};
}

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

}  // namespace

bool has_array(const std::string& path, const std::string& name) {
  return *own(H5Dopen2(*own(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT)), name.c_str(), H5P_DEFAULT)) >= 0;
}

Array::Array(const std::string& path, const std::string& name, size_t cache_bytes)
    : place_(sluice::text(path, ": ", name)) {
  H5dont_atexit();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  static const H5Z_class2_t lzf{H5Z_CLASS_T_VERS, lzf_filter, 0, 1, "lzf", nullptr, nullptr, filter_lzf};
  H5Zregister(&lzf);
  const auto file = own(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
  if (!std::filesystem::exists(path)) throw BadInput(path, ": does not exist; check the path");
  if (*file < 0)
    throw BadInput(path, ": is not a whole HDF5 file, or is still open for writing; close it, or write it again");
  const auto access = own(H5Pcreate(H5P_DATASET_ACCESS));
  H5Pset_chunk_cache(*access, 100003, cache_bytes, 1.0);
  dataset_ = own(H5Dopen2(*file, name.c_str(), *access));
  if (*dataset_ < 0) throw BadInput(path, ": has no array \"", name, "\"; it has ", arrays_in(*file));

  std::array<hsize_t, H5S_MAX_RANK> extents{};
  const int rank = H5Sget_simple_extent_dims(*own(H5Dget_space(*dataset_)), extents.data(), nullptr);
  shape_.assign(extents.begin(), extents.begin() + std::max(rank, 0));
  double row = 1;
  for (int i = 1; i < rank; ++i) row *= static_cast<double>(extents[i]);
  if (rank < 1 || rank > SLUICE_MAX_RANK || shape_[0] < 1 || shape_[0] > INT32_MAX || row < 1 || row > 1 << 28) {
    throw BadInput(place_, ": has the shape ", shape_,
                   "; it needs a row for each sample, of 1 to 2^28 values in up to 5 dimensions");
  }
  const auto type = own(H5Dget_type(*dataset_));
  const H5T_class_t kind = H5Tget_class(*type);
  if (kind == H5T_INTEGER && H5Tget_size(*type) == 1 && H5Tget_sign(*type) == H5T_SGN_NONE) {
    dtype_ = SLUICE_UINT8;
  } else if (kind == H5T_INTEGER || kind == H5T_ENUM || kind == H5T_FLOAT) {
    dtype_ = kind == H5T_FLOAT ? SLUICE_FLOAT32 : SLUICE_INT64;
  } else if (kind != H5T_STRING) {
    throw BadInput(place_, ": holds records or rows of varying length; save it as a plain array");
  }
}

void Array::read(int64_t first, int64_t rows, sluice_dtype as, void* into) const {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // it is per thread
  std::vector<hsize_t> start(shape_.size());
  std::vector<hsize_t> size(shape_.begin(), shape_.end());
  start[0] = first;
  size[0] = rows;
  const auto selected = own(H5Dget_space(*dataset_));
  H5Sselect_hyperslab(*selected, H5S_SELECT_SET, start.data(), nullptr, size.data(), nullptr);
  const hid_t type = as == SLUICE_UINT8 ? H5T_NATIVE_UINT8 : as == SLUICE_INT64 ? H5T_NATIVE_INT64 : H5T_NATIVE_FLOAT;
  if (H5Dread(*dataset_, type, *own(H5Screate_simple(static_cast<int>(size.size()), size.data(), nullptr)), *selected,
              H5P_DEFAULT, into) < 0) {
    throw BadInput(place_, ": cannot be read from row ", first,
                   "; it is damaged, or its compression is neither gzip nor lzf");
  }
}

std::vector<std::string> Array::read_strings() const {
  const auto type = own(H5Dget_type(*dataset_));
  const size_t width = H5Tget_size(*type);
  std::vector<char> raw(sluice::element_count(shape_) * width);
  if (H5Dread(*dataset_, *type, H5S_ALL, H5S_ALL, H5P_DEFAULT, raw.data()) < 0)
    throw BadInput(place_, ": cannot be read; write it again");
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
