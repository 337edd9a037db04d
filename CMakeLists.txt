cmake_minimum_required(VERSION 3.25)
project(Sluice VERSION 1.1.0 LANGUAGES C CXX)

option(SLUICE_TESTS "Build the tests and benchmarks" OFF)
option(SLUICE_WERROR "Treat warnings as errors" OFF)
option(SLUICE_GROWN_ABI "For tests: add a field to each struct of the ABI that may grow" OFF)
set(SLUICE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The ABI's structs are meant to be initialized in part: the rest is zero.
add_compile_options(-fopenmp-simd -Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${SLUICE_WERROR}>:-Werror>)
if(SLUICE_SANITIZE)
  add_compile_options(-fsanitize=${SLUICE_SANITIZE} -fno-sanitize=vptr -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${SLUICE_SANITIZE})
endif()

# The build folder is laid out like an installed tree.
set(SLUICE_PLUGIN_DIR lib/sluice/plugins)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(SKBUILD)
  include(cmake/Wheel.cmake)
endif()
include(cmake/Dependencies.cmake)

# Binaries get their final RPATH at once. To rewrite it on installing, CMake would pad it with empty entries, and those
# make the loader search the working folder. LibTorch's folder leads, since another may hold a second LibTorch.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
if(SKBUILD)
  set(SLUICE_TORCH_WHEN_INSTALLED "\${_sluice_prefix}/../../torch")  # pip removes the one that it builds with
  set(CMAKE_INSTALL_RPATH "")
else()
  set(SLUICE_TORCH_WHEN_INSTALLED ${SLUICE_TORCH_ROOT})
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
  set(CMAKE_INSTALL_RPATH ${SLUICE_TORCH_ROOT}/lib ${CMAKE_BUILD_RPATH})
endif()
cmake_path(CONVERT "$ENV{CMAKE_PREFIX_PATH}" TO_CMAKE_PATH_LIST named_prefixes)
get_filename_component(hdf5_prefix ${SLUICE_HDF5_LIBRARY}/../.. ABSOLUTE)
if(SKBUILD AND NOT hdf5_prefix MATCHES "^/usr")  # as in a conda environment that is only activated
  list(APPEND named_prefixes ${hdf5_prefix})
endif()
foreach(prefix IN LISTS CMAKE_PREFIX_PATH named_prefixes)  # the link path leaves out libraries that lie inside the checkout
  get_filename_component(libraries ${prefix}/lib ABSOLUTE)
  if(IS_DIRECTORY ${libraries})
    list(APPEND CMAKE_INSTALL_RPATH ${libraries})
  endif()
endforeach()

add_subdirectory(sdk)
if(SLUICE_GROWN_ABI)
  include(tests/abi/GrownHeaders.cmake)
endif()
add_subdirectory(host)
if(SKBUILD)
  set_property(TARGET sluice APPEND PROPERTY INSTALL_RPATH $ORIGIN/../../../torch/lib)
endif()
set_property(TARGET sluice APPEND PROPERTY INSTALL_RPATH ${CMAKE_INSTALL_RPATH})
add_custom_target(product DEPENDS sluice)  # the program and its plugins, without the tests
add_subdirectory(plugins)
if(SLUICE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
