// The zip archive that sluice.export writes: model.json, and each tensor's raw bytes.
#pragma once

#include <memory>
#include <nlohmann/json.hpp>
#include <sluice/tensor.hpp>

struct zip;

namespace exported {

using Json = nlohmann::json;

class Archive {
 public:
  /// `remedy` ends the message about a damaged file.
  Archive(const std::string& path, std::string remedy);
  const Json& model() const { return model_; }
  /// `entry` is one of model.json's "tensors".
  sluice::Tensor tensor(const Json& entry) const;

 private:
  uint64_t size_of(const std::string& name) const;
  void read(const std::string& name, void* into, uint64_t bytes) const;

  std::unique_ptr<zip, void (*)(zip*)> zip_;
  std::string remedy_;
  Json model_;
};

sluice_dtype dtype_named(const std::string& name);

}  // namespace exported
