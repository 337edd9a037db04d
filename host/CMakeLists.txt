file(GLOB libtorch_sources CONFIGURE_DEPENDS libtorch/*.cpp)
add_library(sluice_libtorch STATIC ${libtorch_sources})
target_link_libraries(sluice_libtorch PUBLIC Sluice::sdk PRIVATE Sluice::libtorch OpenMP::OpenMP_CXX
                                                                 $<TARGET_NAME_IF_EXISTS:sluice_cuda>)
target_include_directories(sluice_libtorch PUBLIC .)
target_compile_definitions(sluice_libtorch PRIVATE USE_DISTRIBUTED USE_C10D_GLOO)
target_include_directories(sluice_libtorch SYSTEM PRIVATE libtorch/gloo_declarations)

# Turns a file into a C++ raw string, for #include.
foreach(asset report.html report.css charts.js review.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/${asset})
  file(READ report/${asset} contents)
  file(CONFIGURE OUTPUT embedded/${asset}.inc CONTENT "R\"embedded(@contents@)embedded\"" @ONLY)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
list(REMOVE_ITEM sources ${libtorch_sources})
add_library(sluice_core STATIC ${sources})
target_include_directories(sluice_core PUBLIC . PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
target_compile_definitions(sluice_core PRIVATE SLUICE_VERSION="${PROJECT_VERSION}" SLUICE_PLUGIN_DIR="${SLUICE_PLUGIN_DIR}"
                                               BOOST_DLL_USE_STD_FS)
target_link_libraries(sluice_core PUBLIC sluice_libtorch nlohmann_json::nlohmann_json sluice_hdf5 Threads::Threads
                      PRIVATE Boost::headers CLI11::CLI11 PkgConfig::xxhash PkgConfig::turbojpeg ${CMAKE_DL_LIBS})

# Most of a file's compile time goes into the same JSON templates, so each folder is compiled as one unit.
set_target_properties(sluice_core sluice_libtorch PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources libtorch_sources)
  string(REGEX REPLACE ".*/([^/]+)/[^/]+$" "\\1" folder ${source})
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
endforeach()

add_executable(sluice main.cpp)
target_link_libraries(sluice PRIVATE sluice_core)
set_target_properties(sluice PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS sluice)
