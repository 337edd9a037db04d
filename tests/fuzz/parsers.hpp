// Each parser of Sluice's own, as a function of bytes.
#pragma once

#include <fstream>
#include <map>

#include "files/scratch.hpp"

namespace sluice::fuzz {

using Parsers = std::map<std::string, void (*)(std::string_view)>;

/// Of what users write, or get from their tools.
Parsers parsers_of_data();
/// Of what Sluice stores or is sent. They work in the runs that seeds.py has made in SLUICE_FUZZ_RUNS.
Parsers parsers_of_runs();

inline fs::path scratch_file(const char* name) {
  static const ScratchFolder scratch;
  return scratch.path() / name;
}

inline std::string as_file(std::string_view bytes, const char* name = "input") {
  std::ofstream(scratch_file(name), std::ios::binary) << bytes;
  return scratch_file(name);
}

}  // namespace sluice::fuzz
