#include "file_copy.hpp"

#include <map>
#include <sluice/text_file.hpp>

#include "folders/splits.hpp"

namespace h5 {
namespace {

using Extents = std::vector<hsize_t>;
/// The same under every name that leads to it.
using ObjectId = std::pair<unsigned long, std::array<uint8_t, H5O_MAX_TOKEN_SIZE>>;

ObjectId identify(hid_t object) {
  H5O_info2_t info{};
  H5Oget_info3(object, &info, H5O_INFO_BASIC);
  return {info.fileno, std::bit_cast<ObjectId::second_type>(info.token)};
}

Extents extents_of(hid_t dataset) {
  Extents extents(H5S_MAX_RANK);
  extents.resize(std::max(0, H5Sget_simple_extent_dims(*Handle(H5Dget_space(dataset)), extents.data(), nullptr)));
  return extents;
}

/// They lead to places in the original file.
bool holds_references(hid_t type) { return H5Tdetect_class(type, H5T_REFERENCE) > 0; }

/// As in "/train/", for "train/inputs" and "/train/labels".
std::string common_group(const std::vector<std::string>& names) {
  std::string common;
  for (const std::string& name : names) {
    const std::string whole = (std::filesystem::path("/") / name).lexically_normal();
    common = common.empty() ? whole : std::string(common.begin(), std::ranges::mismatch(common, whole).in1);
  }
  return common.substr(0, common.rfind('/') + 1);
}

/// "val" for "/val/inputs" and for "x_val"; else "".
std::string part_of(const std::string& array) { return sluice::part_of_path(array); }

/// The original's chunks and filters, as far as a file that stands alone can have them.
Handle storage_like(hid_t dataset, const Extents& extents) {
  Handle creation(H5Dget_create_plist(dataset));
  const H5D_layout_t layout = H5Pget_layout(*creation);
  if (layout != H5D_CHUNKED || std::ranges::count(extents, 0) > 0) return Handle(H5Pcreate(H5P_DATASET_CREATE));
  Extents chunk(extents.size());
  H5Pget_chunk(*creation, static_cast<int>(chunk.size()), chunk.data());
  for (size_t i = 0; i < chunk.size(); ++i) chunk[i] = std::min(chunk[i], extents[i]);
  H5Pset_chunk(*creation, static_cast<int>(chunk.size()), chunk.data());
  for (int i = 0; i < H5Pget_nfilters(*creation); ++i) {
    unsigned abilities = 0;
    H5Zget_filter_info(H5Pget_filter2(*creation, i, nullptr, nullptr, nullptr, 0, nullptr, nullptr), &abilities);
    if ((abilities & H5Z_FILTER_CONFIG_ENCODE_ENABLED) != 0) continue;
    H5Premove_filter(*creation, H5Z_FILTER_ALL);  // LZF can only be read
    H5Pset_deflate(*creation, 1);
    break;
  }
  return creation;
}

bool lies_in_other_files(hid_t dataset) {
  const Handle creation(H5Dget_create_plist(dataset));
  return H5Pget_layout(*creation) == H5D_VIRTUAL || H5Pget_external_count(*creation) > 0;
}

class FileCopier {
 public:
  FileCopier(const std::string& path, const std::string& copy, const std::vector<Selection>& selections)
      : path_(path), from_(open_file(path)), to_(H5Fcreate(copy.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT)) {
    require(from_ && to_, "/");
    for (const Selection& selection : selections) {
      for (const std::string& name : selection.arrays) {
        open_.emplace_back(H5Dopen2(*from_, name.c_str(), H5P_DEFAULT));
        named_arrays_.emplace(identify(*open_.back()), &selection.discarded);
      }
      splits_.push_back({common_group(selection.arrays), part_of(selection.arrays[0]), extents_of(*open_.back()).at(0),
                         &selection.discarded});
    }
  }

  Handle copy() {
    const Handle root(H5Gopen2(*from_, "/", H5P_DEFAULT));
    copied_[identify(*root)] = "/";
    copy_group(*root, "/");
    if (!also_shortened_.empty()) {
      sluice::info(path_, ": the arrays ", also_shortened_,
                   " have a row for each sample too, so the discarded rows are left out of them as well");
    }
    if (!references_.empty())
      sluice::warn(path_, ": ", references_, " hold references to places in that file, and are not in the copy");
    return std::move(to_);
  }

 private:
  struct Split {
    std::string group;
    std::string part;
    hsize_t samples;
    const std::set<int64_t>* discarded;
  };

  /// The rows that go from an array that no option names, but that has one for each of a split's samples.
  std::set<int64_t> discarded_beside(const std::string& name, const Extents& extents) const {
    std::vector<const Split*> owners;
    for (const Split& split : splits_) {
      const bool is_of_another = !part_of(name).empty() && !split.part.empty() && part_of(name) != split.part;
      if (name.starts_with(split.group) && !extents.empty() && extents[0] == split.samples && !is_of_another)
        owners.push_back(&split);
    }
    if (owners.size() > 1 && *owners[0]->discarded != *owners[1]->discarded) {
      throw sluice::BadInput(path_, ": ", name, " may have a row for each training sample or for each validation ",
                             "sample; put \"train\" or \"val\" in its name, or export each split by itself");
    }
    return owners.empty() ? std::set<int64_t>() : *owners[0]->discarded;
  }

  void require(bool has_succeeded, const std::string& name) const {
    if (has_succeeded) return;
    throw sluice::Error(path_, ": ", name, " cannot be copied; check that it can be read, and that there is space");
  }

  /// `name` ends in a slash.
  void copy_group(hid_t group, const std::string& name) {
    copy_attributes(group, name);
    std::vector<std::pair<std::string, H5L_info2_t>> links;
    const auto collect = [](hid_t /*group*/, const char* link, const H5L_info2_t* info, void* out) -> herr_t {
      static_cast<decltype(links)*>(out)->emplace_back(link, *info);
      return 0;
    };
    require(H5Literate2(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect, &links) >= 0, name);
    const bool is_in_own_file = identify(group).first == identify(*from_).first;
    for (const auto& [link, info] : links) {
      if (info.type == H5L_TYPE_SOFT && is_in_own_file) {
        std::string target(info.u.val_size, '\0');
        H5Lget_val(group, link.c_str(), target.data(), target.size(), H5P_DEFAULT);
        require(H5Lcreate_soft(target.c_str(), *to_, (name + link).c_str(), H5P_DEFAULT, H5P_DEFAULT) >= 0,
                name + link);
      } else {
        copy_object(group, link, name + link);
      }
    }
  }

  void copy_object(hid_t group, const std::string& link, const std::string& name) {
    Handle opened(H5Oopen(group, link.c_str(), H5P_DEFAULT));
    require(static_cast<bool>(opened), name);
    const hid_t object = *opened;
    const auto [known, is_new] = copied_.try_emplace(identify(object), name);
    if (known->first.first != identify(*from_).first) open_.push_back(std::move(opened));
    if (!is_new) {
      require(H5Lcreate_hard(*to_, known->second.c_str(), *to_, name.c_str(), H5P_DEFAULT, H5P_DEFAULT) >= 0, name);
    } else if (H5Iget_type(object) == H5I_GROUP) {
      require(static_cast<bool>(Handle(H5Gcreate2(*to_, name.c_str(), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT))), name);
      copy_group(object, name + '/');
    } else if (H5Iget_type(object) == H5I_DATASET) {
      copy_array(object, name);
    } else {
      copy_as_it_is(object, name);
    }
  }

  void copy_as_it_is(hid_t object, const std::string& name) {
    const Handle options(H5Pcreate(H5P_OBJECT_COPY));
    H5Pset_copy_object(*options, H5O_COPY_WITHOUT_ATTR_FLAG);
    require(H5Ocopy(object, ".", *to_, name.c_str(), *options, H5P_DEFAULT) >= 0, name);
    copy_attributes(object, name);
  }

  void copy_array(hid_t dataset, const std::string& name) {
    if (holds_references(*Handle(H5Dget_type(dataset)))) {
      references_.push_back(name);
      copied_.erase(identify(dataset));
      return;
    }
    const Extents extents = extents_of(dataset);
    const bool is_named = named_arrays_.contains(identify(dataset));
    const std::set<int64_t> gone = is_named ? *named_arrays_.at(identify(dataset)) : discarded_beside(name, extents);
    const bool is_shortened = !gone.empty();
    if (is_shortened && !is_named) also_shortened_.push_back(name);
    if (is_named || is_shortened || (lies_in_other_files(dataset) && !extents.empty())) {
      copy_rows(dataset, name, gone);
      copy_attributes(dataset, name);
    } else {
      copy_as_it_is(dataset, name);
    }
  }

  void copy_rows(hid_t dataset, const std::string& name, const std::set<int64_t>& gone) const {
    constexpr size_t bytes_at_once = size_t{32} << 20U;
    const Handle type(H5Tcopy(*Handle(H5Dget_type(dataset))));
    Extents extents = extents_of(dataset);
    Extents limits(extents.size());
    H5Sget_simple_extent_dims(*Handle(H5Dget_space(dataset)), nullptr, limits.data());
    const hsize_t rows = extents[0];
    extents[0] -= gone.size();
    const Handle storage = storage_like(dataset, extents);
    for (size_t i = 0; i < limits.size(); ++i) {
      if (limits[i] != H5S_UNLIMITED || H5Pget_layout(*storage) != H5D_CHUNKED) limits[i] = extents[i];
    }
    const Handle space(H5Screate_simple(static_cast<int>(extents.size()), extents.data(), limits.data()));
    const Handle copy(H5Dcreate2(*to_, name.c_str(), *type, *space, H5P_DEFAULT, *storage, H5P_DEFAULT));
    require(static_cast<bool>(copy), name);

    size_t row_bytes = H5Tget_size(*type);
    for (const hsize_t extent : std::span(extents).subspan(1)) row_bytes *= extent;
    if (row_bytes == 0) return;
    const hsize_t step = std::clamp<hsize_t>(bytes_at_once / row_bytes, 1, std::max<hsize_t>(rows, 1));
    std::vector<char> block(step * row_bytes);
    std::vector<char> staying;
    hsize_t written = 0;
    for (hsize_t first = 0; first < rows; first += step) {
      const hsize_t count = std::min(step, rows - first);
      const RowRange read(dataset, first, count);
      require(H5Dread(dataset, *type, *read.in_memory, *read.in_file, H5P_DEFAULT, block.data()) >= 0, name);
      staying.clear();
      for (hsize_t i = 0; i < count; ++i) {
        if (!gone.contains(static_cast<int64_t>(first + i)))
          std::copy_n(&block[i * row_bytes], row_bytes, std::back_inserter(staying));
      }
      const RowRange write(*copy, written, staying.size() / row_bytes);
      const bool is_written =
          staying.empty() || H5Dwrite(*copy, *type, *write.in_memory, *write.in_file, H5P_DEFAULT, staying.data()) >= 0;
      H5Treclaim(*type, *read.in_memory, H5P_DEFAULT, block.data());
      require(is_written, name);
      written += staying.size() / row_bytes;
    }
    require(H5Dflush(*copy) >= 0, name);
  }

  void copy_attributes(hid_t object, const std::string& name) {
    const Handle copy(H5Oopen(*to_, name.c_str(), H5P_DEFAULT));
    std::vector<std::string> keys;
    const auto collect = [](hid_t /*object*/, const char* key, const H5A_info_t* /*info*/, void* out) -> herr_t {
      static_cast<std::vector<std::string>*>(out)->emplace_back(key);
      return 0;
    };
    require(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect, &keys) >= 0, name);
    for (const std::string& key : keys) {
      const std::string place = sluice::text(name, " (its attribute ", key, ')');
      const Handle attribute(H5Aopen(object, key.c_str(), H5P_DEFAULT));
      const Handle type(H5Tcopy(*Handle(H5Aget_type(*attribute))));
      const Handle space(H5Aget_space(*attribute));
      if (holds_references(*type)) {
        references_.push_back(place);
        continue;
      }
      std::vector<char> values(1 + (std::max<hssize_t>(0, H5Sget_simple_extent_npoints(*space)) * H5Tget_size(*type)));
      require(H5Aread(*attribute, *type, values.data()) >= 0, place);
      const Handle made(H5Acreate2(*copy, key.c_str(), *type, *space, H5P_DEFAULT, H5P_DEFAULT));
      const bool is_written = H5Awrite(*made, *type, values.data()) >= 0;
      H5Treclaim(*type, *space, H5P_DEFAULT, values.data());
      require(is_written, place);
    }
  }

  std::string path_;
  Handle from_;
  Handle to_;
  std::vector<Split> splits_;
  std::map<ObjectId, const std::set<int64_t>*> named_arrays_;  ///< and the rows that go from each
  std::map<ObjectId, std::string> copied_;
  /// An object in a linked file keeps its id only while that file stays open.
  std::vector<Handle> open_;
  std::vector<std::string> also_shortened_;
  std::vector<std::string> references_;
};

}  // namespace

RowRange::RowRange(hid_t dataset, hsize_t first, hsize_t count) : in_file(H5Dget_space(dataset)) {
  Extents size = extents_of(dataset);
  Extents start(size.size());
  start[0] = first;
  size[0] = count;
  H5Sselect_hyperslab(*in_file, H5S_SELECT_SET, start.data(), nullptr, size.data(), nullptr);
  in_memory = Handle(H5Screate_simple(static_cast<int>(size.size()), size.data(), nullptr));
}

Handle copy_file(const std::string& path, const std::string& copy, const std::vector<Selection>& selections) {
  return FileCopier(path, copy, selections).copy();
}

}  // namespace h5
