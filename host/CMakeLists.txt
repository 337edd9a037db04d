file(GLOB libtorch_sources CONFIGURE_DEPENDS libtorch/*.cpp)
add_library(sluice_libtorch STATIC ${libtorch_sources})
target_link_libraries(sluice_libtorch PUBLIC Sluice::sdk PRIVATE Sluice::libtorch OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
target_include_directories(sluice_libtorch PUBLIC .)
target_compile_definitions(sluice_libtorch PRIVATE USE_DISTRIBUTED USE_C10D_GLOO)
target_include_directories(sluice_libtorch SYSTEM PRIVATE libtorch/gloo_declarations)

# Turns a file into a C++ raw string, for #include.
foreach(asset report.html report.css page.js charts.js marks.js boxes.js cards.js views.js review.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/${asset})
  file(READ report/${asset} contents)
  file(CONFIGURE OUTPUT embedded/${asset}.inc CONTENT "R\"embedded(@contents@)embedded\"" @ONLY)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS */*.cpp analysis/*/*.cpp tasks/*/*.cpp)
list(REMOVE_ITEM sources ${libtorch_sources})
add_library(sluice_core STATIC ${sources})
target_include_directories(sluice_core PUBLIC . PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
target_include_directories(sluice_core SYSTEM PRIVATE ${SLUICE_HIGHFIVE_INCLUDE} ${SLUICE_NANOFLANN_INCLUDE})
target_compile_definitions(sluice_core PRIVATE SLUICE_VERSION="${PROJECT_VERSION}" SLUICE_PLUGIN_DIR="${SLUICE_PLUGIN_DIR}")
target_link_libraries(sluice_core PUBLIC sluice_libtorch nlohmann_json::nlohmann_json sluice_hdf5 Threads::Threads
                      PRIVATE Boost::headers fmt::fmt-header-only CLI11::CLI11 PkgConfig::xxhash PkgConfig::turbojpeg ${CMAKE_DL_LIBS})

# Most of a file's compile time goes into the same JSON templates, so each folder is compiled as one unit.
set_target_properties(sluice_core sluice_libtorch PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources libtorch_sources)
  file(RELATIVE_PATH folder ${CMAKE_CURRENT_SOURCE_DIR} ${source})
  string(REGEX REPLACE "/.*" "" folder ${folder})
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
endforeach()

# Boost.JSON is compiled into this file, which is slow and seldom changes.
set_source_files_properties(run/data_files.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(sluice main.cpp)
target_link_libraries(sluice PRIVATE sluice_core)
set_target_properties(sluice PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS sluice)

if(SLUICE_TORCH_CUDA_LIBRARY)
  add_subdirectory(libtorch/cuda)
endif()
