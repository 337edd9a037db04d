pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
sluice_bundle(${CMAKE_CURRENT_SOURCE_DIR} PkgConfig::libzip nlohmann_json::nlohmann_json)
