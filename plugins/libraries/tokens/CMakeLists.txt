add_library(sluice_tokens STATIC choice.cpp tokens.cpp)
set_target_properties(sluice_tokens PROPERTIES UNITY_BUILD ON)
target_link_libraries(sluice_tokens PUBLIC sluice_tables)
