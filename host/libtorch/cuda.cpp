#include "cuda.hpp"

#include <ATen/Context.h>
#include <dlfcn.h>

#include <climits>
#include <filesystem>

#include "backend.hpp"

namespace sluice::backend {
namespace {

CudaExtras extras;

std::filesystem::path libtorch_folder() {
  std::array<char, PATH_MAX> folder{};
  dlinfo(dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD), RTLD_DI_ORIGIN, folder.data());
  return folder.data();
}

/// They hold types of one major version of CUDA, and the user's LibTorch may be built for another.
void load_extras() {
  const auto prefix = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  void* library = dlopen((prefix / "lib/sluice/cuda_extras.so").c_str(), RTLD_NOW);
  const auto* found = library != nullptr ? static_cast<CudaExtras*>(dlsym(library, "sluice_cuda_extras")) : nullptr;
  if (found != nullptr && found->runtime_major == at::detail::getCUDAHooks().versionCUDART() / 1000) extras = *found;
}

std::string try_to_load() {
  const std::filesystem::path library = libtorch_folder() / "libtorch_cuda.so";
  if (!exists(library)) return text("the LibTorch in ", library.parent_path(), " is built without CUDA");
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has begun
  setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", 0);  // which cuBLAS needs to be deterministic
  if (dlopen(library.c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr)
    return text("CUDA cannot be loaded (", dlerror(), ')');
  load_extras();
  return at::hasCUDA() ? "" : "no GPU with a working driver is visible (see nvidia-smi and CUDA_VISIBLE_DEVICES)";
}

}  // namespace

const std::string& load_cuda() {
  static const std::string obstacle = try_to_load();
  return obstacle;
}

const CudaExtras& cuda_extras() { return extras; }

std::string describe_cuda() {
  const at::CUDAHooksInterface& hooks = at::detail::getCUDAHooks();
  const int64_t runtime = hooks.versionCUDART();
  return text("CUDA ", runtime / 1000, '.', runtime % 1000 / 10, ", cuDNN ",
              hooks.hasCuDNN() ? hooks.versionCuDNN() : 0,
              extras.make_nccl != nullptr ? ", NCCL" : ", no NCCL for this CUDA");
}

void push_range(const char* name) {
  if (extras.push_range != nullptr) extras.push_range(name);
}

void pop_range() {
  if (extras.pop_range != nullptr) extras.pop_range();
}

}  // namespace sluice::backend
