# Plugins for tests and benchmarks. Each gets a folder of its own, since the host loads all that a folder holds.
add_custom_target(test_plugins)
function(add_test_plugin name)
  sluice_add_plugin(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test_plugins/${name})
  target_compile_options(${name} PRIVATE -O0)
  add_dependencies(test_plugins ${name})
endfunction()

foreach(name batch_log brightness careless_copy count_calls field_stage odd_loss odd_sampler painted_boxes scripted token_bag witness worker_stage wrong_gradient wrong_results)
  add_test_plugin(${name} test_plugins/${name}.cpp)
endforeach()
foreach(name bag_of_tokens bigram byte_tagger hard_samples linear_gradient loss_in_class median_confidence tagged_words text_lines)
  add_test_plugin(${name} ../sdk/examples/${name}.cpp)
endforeach()
add_test_plugin(broken test_plugins/broken.c)
add_test_plugin(column_sum test_plugins/column_sum.c)
add_test_plugin(unresolved test_plugins/broken.c)
target_compile_definitions(unresolved PRIVATE UNRESOLVED)
add_test_plugin(captioned test_plugins/captioned.cpp)
add_test_plugin(simulated_device NATIVE simulated_device/kernels.cpp simulated_device/logger.cpp simulated_device/runtime.cpp)

set_target_properties(simulated_device PROPERTIES UNITY_BUILD ON)

foreach(name count_reads disk_faults)
  add_library(${name} MODULE test_plugins/${name}.c)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test_plugins/${name})
  add_dependencies(test_plugins ${name})
endforeach()

# The templates and the kit's profiler are built as a user would. This target only gives the linter their compiler flags.
file(GLOB templates CONFIGURE_DEPENDS ../sdk/templates/*/*.c ../sdk/templates/*/*.cpp)
add_library(templates OBJECT EXCLUDE_FROM_ALL ${templates} gpu_kit/profiler.cpp)
target_link_libraries(templates PRIVATE Sluice::sdk Sluice::libtorch)

add_subdirectory(abi)
add_subdirectory(benchmarks)
add_subdirectory(fuzz)

find_package(GTest)
if(NOT GTest_FOUND)
  return()
endif()
set(fused fused_batch_norm/fused.cpp fused_layer_norm/layer_norm.cpp)
list(TRANSFORM fused PREPEND ${PROJECT_SOURCE_DIR}/plugins/optimizations/)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS host/*.cpp plugins/*.cpp sdk/*.cpp)
add_executable(unit_tests support.cpp ${sources} ${fused})
# The host comes first, since both it and the libraries have a tables/table.hpp.
target_include_directories(unit_tests PRIVATE . ../host ../plugins ../plugins/libraries)
target_link_libraries(unit_tests PRIVATE sluice_core sluice_kernels GTest::gtest)
target_compile_options(unit_tests PRIVATE -O0)
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# One process for each suite, since starting one takes longer than most tests.
foreach(suite abi analysis combinations data graph run sdk tasks training)
  add_test(NAME ${suite} COMMAND unit_tests --gtest_filter=${suite}.* --gtest_fail_if_no_test_selected)
  set_tests_properties(${suite} PROPERTIES ENVIRONMENT OMP_NUM_THREADS=1)
endforeach()
foreach(set baseline avx2 avx512 avx512_bf16)
  add_test(NAME kernels_${set} COMMAND unit_tests --gtest_filter=kernels.* --gtest_fail_if_no_test_selected)
  set_tests_properties(kernels_${set} PROPERTIES ENVIRONMENT "SLUICE_KERNELS=${set};OMP_WAIT_POLICY=passive"
                                                 SKIP_REGULAR_EXPRESSION "this processor has no ${set}")
endforeach()
