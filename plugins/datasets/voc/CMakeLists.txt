sluice_bundle(${CMAKE_CURRENT_SOURCE_DIR} sluice_boxes pugixml::pugixml FastFloat::fast_float)
