#include "files/scratch.hpp"

namespace sluice {

ScratchFolder::ScratchFolder() {
  std::string name = fs::temp_directory_path() / "sluice-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw Error(name, ": cannot be made (", last_system_error(), "); set TMPDIR");
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace sluice
