// Ownership of the HDF5 library's objects.
#pragma once

#include <hdf5.h>

#include <string>
#include <utility>

namespace h5 {

class Handle {
 public:
  /// Takes `id`, which is negative if the call that made it failed.
  explicit Handle(hid_t id = H5I_INVALID_HID) : id_(id) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }

  hid_t operator*() const { return id_; }
  explicit operator bool() const { return id_ >= 0; }

 private:
  hid_t id_;
};

/// Takes no lock, since many network file systems have none. Storage notices a writer instead.
inline Handle open_file(const std::string& path) {
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_file_locking(*access, false, true);
  return Handle(H5Fopen(path.c_str(), H5F_ACC_RDONLY, *access));
}

}  // namespace h5
