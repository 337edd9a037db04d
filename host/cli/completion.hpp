#pragma once

#include <string>
#include <vector>

namespace sluice {

struct CommandWords {
  std::string name;
  std::vector<std::string> options;  ///< without their dashes
};

/// `shell` is "bash", "zsh" or "fish".
std::string completion_script(const std::string& shell, const std::vector<CommandWords>& commands);

}  // namespace sluice
