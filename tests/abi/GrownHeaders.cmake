# Builds Sluice as a later release might be: from copies of plugin_api/ in which every struct that starts with `size`
# has one more field. The plugins in this folder keep their 1.0 headers.
set(grown ${PROJECT_BINARY_DIR}/grown_api)
file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/plugin_api/sluice/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
foreach(header IN LISTS headers)
  file(READ ${header} contents)
  # A struct's fields are the indented lines from `size` on.
  string(REGEX REPLACE "{\n  size_t size;[^\n]*(\n+ [^\n]*)*" "\\0\n  void* grown;" contents "${contents}")
  get_filename_component(name ${header} NAME)
  file(CONFIGURE OUTPUT ${grown}/sluice/${name} CONTENT "@contents@" @ONLY)
endforeach()
set_property(TARGET sluice_api PROPERTY INTERFACE_INCLUDE_DIRECTORIES ${grown})
target_compile_definitions(sluice_api INTERFACE SLUICE_GROWN_ABI)
