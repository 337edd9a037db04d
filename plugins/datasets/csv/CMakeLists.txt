find_package(FastFloat REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)
sluice_bundle(${CMAKE_CURRENT_SOURCE_DIR} FastFloat::fast_float PkgConfig::utf8proc nlohmann_json::nlohmann_json)
