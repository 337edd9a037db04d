add_library(sluice_tables STATIC amounts.cpp class_sets.cpp classes.cpp identifiers.cpp joined_labels.cpp json_lines.cpp
                                 label_cells.cpp misfits.cpp sheet.cpp source.cpp survey.cpp table_copy.cpp
                                 table_dataset.cpp targets.cpp)
set_target_properties(sluice_tables PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(sluice_tables PUBLIC ..)
target_link_libraries(sluice_tables PUBLIC sluice_python PkgConfig::utf8proc PRIVATE FastFloat::fast_float)
