# Code that several bundled plugins share. Each links its own copy.
add_library(sluice_resizing STATIC images/resizing.cpp)
target_link_libraries(sluice_resizing PUBLIC Sluice::sdk)

set(image_sources bitmaps decode exif framing gif jpeg png reader tiff transparency webp)
list(TRANSFORM image_sources REPLACE "(.+)" "images/\\1.cpp")
add_library(sluice_images STATIC ${image_sources})
set_target_properties(sluice_images PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(sluice_images PRIVATE .)
target_link_libraries(sluice_images PUBLIC sluice_resizing PRIVATE PkgConfig::turbojpeg PkgConfig::webp
                                                                   PkgConfig::webpdemux PkgConfig::tiff PNG::PNG GIF::GIF)

add_library(sluice_boxes STATIC boxes/photo_set.cpp)
target_include_directories(sluice_boxes PRIVATE .)
target_link_libraries(sluice_boxes PUBLIC sluice_images nlohmann_json::nlohmann_json PkgConfig::utf8proc)

# The vector code is compiled once for each instruction set, and one is picked at run time.
add_library(sluice_kernels STATIC kernels/dispatch.cpp kernels/kept.cpp kernels/product.cpp)
target_link_libraries(sluice_kernels PUBLIC Sluice::sdk)
add_library(sluice_language_kernels STATIC kernels/language/products.cpp)
target_link_libraries(sluice_language_kernels PUBLIC sluice_kernels)
set(level -O3)
if(SLUICE_SANITIZE)
  set(level -Og)  # instrumented and unrolled, it would take minutes to compile
endif()
set(flags_baseline "")
set(flags_avx2 -mavx2 -mfma)
set(flags_avx512 -mavx512f -mavx512vl -mavx512bw -mavx512dq -mfma)
set(flags_avx512_bf16 ${flags_avx512} -mavx512bf16)
set(instruction_sets baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND instruction_sets avx2 avx512 avx512_bf16)
endif()
function(add_vector_code library source table)
  foreach(set IN LISTS instruction_sets)
    add_library(${library}_${set} OBJECT ${source})
    target_compile_options(${library}_${set} PRIVATE ${flags_${set}} ${level} -ffp-contract=fast -fno-math-errno)
    target_compile_definitions(${library}_${set} PRIVATE ROUTINES=${set}_${table})
    target_sources(${library} PRIVATE $<TARGET_OBJECTS:${library}_${set}>)
  endforeach()
endfunction()
add_vector_code(sluice_kernels kernels/vector/routines.cpp routines)
add_vector_code(sluice_language_kernels kernels/language/vector_routines.cpp language_routines)

# Only a Python in CMAKE_PREFIX_PATH or the install prefix is the build's own. Any other is looked for at run time.
if(NOT SKBUILD)  # the wheel's launcher names its own
  find_program(SLUICE_PYTHON python3 HINTS ${CMAKE_INSTALL_PREFIX}/bin NO_SYSTEM_ENVIRONMENT_PATH NO_CMAKE_SYSTEM_PATH
               DOC "The Python that fetches models and tokenizes text")
endif()
add_library(sluice_python INTERFACE)
target_compile_definitions(sluice_python INTERFACE "SLUICE_BUILD_PYTHON=\"$<$<BOOL:${SLUICE_PYTHON}>:${SLUICE_PYTHON}>\"")
target_link_libraries(sluice_python INTERFACE Sluice::sdk nlohmann_json::nlohmann_json PkgConfig::xxhash ${CMAKE_DL_LIBS})

add_subdirectory(dataflow)
add_subdirectory(tables)
add_subdirectory(tokens)

add_library(sluice_exported STATIC exported/archive.cpp exported/embedding.cpp exported/graph.cpp exported/inputs.cpp
                                   exported/module.cpp exported/next_tokens.cpp exported/padding.cpp exported/tagger.cpp)
target_include_directories(sluice_exported PUBLIC .)
set_target_properties(sluice_exported PROPERTIES UNITY_BUILD ON)
target_link_libraries(sluice_exported PUBLIC Sluice::sdk nlohmann_json::nlohmann_json PRIVATE PkgConfig::libzip)
