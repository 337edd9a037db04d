sluice_bundle(${CMAKE_CURRENT_SOURCE_DIR} sluice_tokens)
