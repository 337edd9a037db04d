#pragma once
#include <string>
#include <vector>
namespace sluice { inline std::vector<std::string> score_names() { return {"aum"}; } }
