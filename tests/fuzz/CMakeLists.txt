add_library(parser_inputs OBJECT EXCLUDE_FROM_ALL data_parsers.cpp main.cpp run_parsers.cpp)
target_include_directories(parser_inputs PRIVATE ../../host ../../plugins ../../plugins/libraries)
target_link_libraries(parser_inputs PUBLIC sluice_core sluice_python PkgConfig::libzip)
if(NOT SLUICE_SANITIZE MATCHES fuzzer)
  return()
endif()

set(sources coco/annotations.cpp coco/annotations_copy.cpp coco/masks.cpp csv/dates.cpp idx/idx_file.cpp python/copy.cpp
            python/worker.cpp tags/conll.cpp tags/lists.cpp
            voc/annotation.cpp webdataset/index.cpp webdataset/samples.cpp webdataset/tar.cpp
            yolo/class_list.cpp yolo/description.cpp yolo/label_file.cpp)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/plugins/datasets/)
add_executable(fuzz_parsers ${sources})
target_include_directories(fuzz_parsers PRIVATE ${PROJECT_SOURCE_DIR}/plugins/libraries)
target_link_libraries(fuzz_parsers PRIVATE parser_inputs sluice_boxes sluice_tables ZLIB::ZLIB pugixml::pugixml
                                           yaml-cpp::yaml-cpp)
target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
add_dependencies(fuzz_parsers product)  # configs and runs name plugins
