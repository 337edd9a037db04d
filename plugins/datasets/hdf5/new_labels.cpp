#include "new_labels.hpp"

#include "file_copy.hpp"
#include "labels/numbered_classes.hpp"

namespace h5 {
namespace {

[[noreturn]] void refuse_label(const auto& label) {
  throw sluice::BadInput("the array's type cannot hold the new label ", label,
                         "; relabel the sample, or save the array with a wider type");
}

void write_row(hid_t array, hid_t type, const RowRange& row, const void* values) {
  if (H5Dwrite(array, type, *row.in_memory, *row.in_file, H5P_DEFAULT, values) < 0)
    throw sluice::Error("its new label cannot be written; free some space");
}

void write_name(hid_t array, hid_t type, const RowRange& row, std::string name) {
  if (H5Tis_variable_str(type) > 0) {
    const char* pointer = name.c_str();
    write_row(array, type, row, static_cast<const void*>(&pointer));
    return;
  }
  if (name.size() > H5Tget_size(type)) refuse_label(name);
  name.resize(H5Tget_size(type));
  write_row(array, type, row, name.data());
}

/// HDF5 would round and clamp in silence, and has no conversion to booleans, which are enumerations.
void write_numbers(hid_t array, hid_t type, const RowRange& row, const std::vector<double>& numbers) {
  const Handle plain(H5Tget_class(type) == H5T_ENUM ? H5Tget_super(type) : H5Tcopy(type));
  std::vector<double> stored = numbers;
  stored.resize(2 * numbers.size());  // room for a type that is wider than a double
  H5Tconvert(H5T_NATIVE_DOUBLE, *plain, numbers.size(), stored.data(), nullptr, H5P_DEFAULT);
  std::vector<double> read = stored;
  H5Tconvert(*plain, H5T_NATIVE_DOUBLE, numbers.size(), read.data(), nullptr, H5P_DEFAULT);
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (H5Tget_class(*plain) == H5T_FLOAT ? !std::isfinite(read[i]) : read[i] != numbers[i]) refuse_label(numbers[i]);
  }
  write_row(array, type, row, stored.data());
}

std::vector<double> flags_for(const std::vector<std::string>& applying, const std::vector<std::string>& classes) {
  std::vector<double> flags(classes.size());
  for (const std::string& name : applying) {
    const auto column = std::ranges::find(classes, name);
    if (column == classes.end())
      throw sluice::BadInput("the array has no column for the new class \"", name, "\"; restore the sample");
    flags[column - classes.begin()] = 1;
  }
  return flags;
}

}  // namespace

void write_new_labels(hid_t array, const sluice::Dataset& dataset, const std::vector<std::string>& named_classes,
                      const sluice::Cleaning& cleaning) {
  const Handle type(H5Dget_type(array));
  const std::vector<int64_t> gone(cleaning.discarded.begin(), cleaning.discarded.end());
  for (const auto& [index, label] : cleaning.labels) {
    const RowRange row(array, index - (std::ranges::lower_bound(gone, index) - gone.begin()), 1);
    sluice::within(sluice::text("sample ", index), [&] {
      if (dataset.task == SLUICE_REGRESSION) {
        write_numbers(array, *type, row, label.values);
      } else if (H5Tget_class(*type) == H5T_STRING) {
        write_name(array, *type, row, label.classes.at(0));
      } else if (dataset.task == SLUICE_MULTI_LABEL || H5Sget_simple_extent_npoints(*row.in_memory) > 1) {
        write_numbers(array, *type, row, flags_for(label.classes, dataset.classes));
      } else {
        write_numbers(array, *type, row, {sluice::number_of_class(label.classes.at(0), named_classes)});
      }
    });
  }
}

}  // namespace h5
