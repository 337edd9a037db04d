# Three units, so that a change to how labels are read does not compile the formats again.
set(formats arrow_array.cpp arrow_table.cpp dataset_card.cpp dataset_folder.cpp json_lines.cpp location.cpp source.cpp
            table.cpp workbook.cpp)
set(copies label_cells.cpp table_copy.cpp text_copy.cpp)
set(readings amounts.cpp class_sets.cpp classes.cpp identifiers.cpp joined_labels.cpp label_form.cpp misfits.cpp
             printed_lists.cpp sheet.cpp survey.cpp survey_labels.cpp survey_splits.cpp table_dataset.cpp targets.cpp)
add_library(sluice_tables STATIC ${formats} ${copies} ${readings})
foreach(group formats copies readings)
  set_source_files_properties(${${group}} PROPERTIES UNITY_GROUP ${group})
endforeach()
set_target_properties(sluice_tables PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
target_include_directories(sluice_tables PUBLIC ..)
target_link_libraries(sluice_tables PUBLIC sluice_python PkgConfig::utf8proc PRIVATE FastFloat::fast_float
                                                                                     yaml-cpp::yaml-cpp)
