// A handle of TurboJPEG, which reads JPEG, BMP, PGM and PPM.
#pragma once

#include <turbojpeg.h>

#include <memory>
#include <string_view>

namespace images {

class Turbo {
 public:
  explicit Turbo(TJINIT purpose) : handle_(tj3Init(purpose), tj3Destroy) {
    if (!handle_) throw std::bad_alloc();
  }
  tjhandle handle() const { return handle_.get(); }
  int get(TJPARAM parameter) const { return tj3Get(handle(), parameter); }
  void set(TJPARAM parameter, int value) const { tj3Set(handle(), parameter, value); }

  /// The last error, without the name of the function that met it.
  std::string_view reason() const {
    const std::string_view message = tj3GetErrorStr(handle());
    const size_t end_of_name = message.find("(): ");
    return end_of_name == std::string_view::npos ? message : message.substr(end_of_name + 4);
  }

 private:
  std::unique_ptr<void, decltype(&tj3Destroy)> handle_;
};

}  // namespace images
