sluice_bundle(${CMAKE_CURRENT_SOURCE_DIR} sluice_boxes yaml-cpp::yaml-cpp FastFloat::fast_float)
