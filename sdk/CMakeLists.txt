add_library(sluice_api INTERFACE)
target_include_directories(sluice_api INTERFACE ${PROJECT_SOURCE_DIR}/plugin_api)
add_library(Sluice::api ALIAS sluice_api)

add_library(sluice_sdk INTERFACE)
target_include_directories(sluice_sdk INTERFACE include)
target_link_libraries(sluice_sdk INTERFACE sluice_api)
add_library(Sluice::sdk ALIAS sluice_sdk)

include(cmake/SluicePlugin.cmake)

# find_package(Sluice) works on the build folder and on an installed tree. They differ only in where the headers are.
include(CMakePackageConfigHelpers)
set(package ${PROJECT_BINARY_DIR}/lib/cmake/Sluice)
write_basic_package_version_file(${package}/SluiceConfigVersion.cmake COMPATIBILITY SameMajorVersion)
foreach(file SluiceLibTorch.cmake SluicePlugin.cmake exports.map)
  configure_file(cmake/${file} ${package}/${file} COPYONLY)
endforeach()
set(SLUICE_INCLUDES "\"${PROJECT_SOURCE_DIR}/plugin_api\" \"${CMAKE_CURRENT_SOURCE_DIR}/include\"")
configure_file(cmake/SluiceConfig.cmake.in ${package}/SluiceConfig.cmake @ONLY)
set(SLUICE_INCLUDES "\${_sluice_prefix}/include")
configure_file(cmake/SluiceConfig.cmake.in installed/SluiceConfig.cmake @ONLY)

install(DIRECTORY ${PROJECT_SOURCE_DIR}/plugin_api/sluice include/sluice TYPE INCLUDE)
install(DIRECTORY ${package} DESTINATION lib/cmake PATTERN SluiceConfig.cmake EXCLUDE)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/installed/SluiceConfig.cmake DESTINATION lib/cmake/Sluice)

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sluice)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/templates ${PROJECT_BINARY_DIR}/lib/sluice/templates SYMBOLIC)
install(DIRECTORY templates DESTINATION lib/sluice)

# Plugins run the Python package from here, so that it need not be installed and is always of their own version.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sluice/python)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/python/sluice ${PROJECT_BINARY_DIR}/lib/sluice/python/sluice SYMBOLIC)
install(DIRECTORY python/sluice DESTINATION lib/sluice/python PATTERN __pycache__ EXCLUDE)
