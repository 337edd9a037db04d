sluice_bundle(${CMAKE_CURRENT_SOURCE_DIR} sluice_hdf5 PkgConfig::xxhash PkgConfig::utf8proc)
