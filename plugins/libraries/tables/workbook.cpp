#include "workbook.hpp"

#include "prepared_file.hpp"

namespace tables {

Records read_workbook(const std::string& path, const Source& source) {
  constexpr int cache_format = 1;  // raise it when what workbook.py writes changes
  nlohmann::json request{{"step", "read"},
                         {"sheet", source.sheet},
                         {"known_column", source.known_column},
                         {"is_predicting", source.is_predicting && !source.sheet.empty()}};
  const std::string key = sluice::text(cache_format, ' ', sluice::python::fingerprint(path), request.dump());
  const nlohmann::json table = nlohmann::json::parse(prepared_file("workbooks", key, [&](const fs::path& output) {
    request.update({{"path", path}, {"output", output}});
    sluice::python::run("workbook", request);
  }));
  Records records;
  records.header = table.at("header");
  records.sheet = table.at("sheet");
  records.line_word = "row";
  for (const nlohmann::json& row : table.at("rows")) records.add(row.at(1).get<std::vector<std::string>>(), row.at(0));
  return records;
}

}  // namespace tables
