add_executable(libtorch_peer EXCLUDE_FROM_ALL libtorch_peer.cpp)
target_link_libraries(libtorch_peer PRIVATE Sluice::libtorch)
add_test_plugin(paced paced.cpp)

add_custom_target(benchmarks DEPENDS libtorch_peer)
