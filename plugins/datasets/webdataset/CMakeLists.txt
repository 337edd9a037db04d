sluice_bundle(${CMAKE_CURRENT_SOURCE_DIR} sluice_images sluice_tables nlohmann_json::nlohmann_json
              PkgConfig::utf8proc PkgConfig::xxhash)
