find_package(FastFloat REQUIRED)
sluice_bundle(${CMAKE_CURRENT_SOURCE_DIR} FastFloat::fast_float nlohmann_json::nlohmann_json)
