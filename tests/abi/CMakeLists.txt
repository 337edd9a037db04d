# frozen/ holds the ABI 1.0 headers and plugins written against them. It never changes.
# frozen_seams/ holds two more such plugins, which own and wrap every seam.
add_custom_target(frozen_plugins)
file(GLOB sources frozen/*.c frozen_seams/*.c)
foreach(source IN LISTS sources)
  get_filename_component(kind ${source} NAME_WE)
  add_test_plugin(frozen_${kind} ${source})
  target_include_directories(frozen_${kind} BEFORE PRIVATE frozen)
  add_dependencies(frozen_plugins frozen_${kind})
endforeach()

# The same assertions must hold for today's headers and for the frozen ones.
add_library(layouts OBJECT layouts.c)
target_link_libraries(layouts PRIVATE Sluice::api)
add_library(frozen_layouts OBJECT layouts.c)
target_include_directories(frozen_layouts PRIVATE frozen)
add_dependencies(test_plugins layouts frozen_layouts)
