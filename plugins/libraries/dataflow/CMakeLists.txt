add_library(sluice_dataflow STATIC call.cpp dataflow.cpp elementwise.cpp layers.cpp reductions.cpp views.cpp)
set_target_properties(sluice_dataflow PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(sluice_dataflow PUBLIC Sluice::sdk)
