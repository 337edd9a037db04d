# frozen/ holds the ABI 1.0 headers and plugins written against them, and frozen_seams/ two more, which own and wrap every
# seam. frozen_1_1/ holds the 1.1 headers, and plugins that use what those added. None of them ever changes.
add_custom_target(frozen_plugins)
file(GLOB sources frozen/*.c frozen_seams/*.c frozen_1_1/*.c)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_test_plugin(frozen_${name} ${source})
  if(source MATCHES "frozen_1_1/[^/]*$")
    target_include_directories(frozen_${name} BEFORE PRIVATE frozen_1_1)
  else()
    target_include_directories(frozen_${name} BEFORE PRIVATE frozen)
  endif()
  add_dependencies(frozen_plugins frozen_${name})
endforeach()

# The same assertions must hold for today's headers and for the frozen ones.
add_library(layouts OBJECT layouts.c)
target_link_libraries(layouts PRIVATE Sluice::api)
add_dependencies(test_plugins layouts)
foreach(release frozen frozen_1_1)
  add_library(${release}_layouts OBJECT layouts.c)
  target_include_directories(${release}_layouts PRIVATE ${release})
  add_dependencies(test_plugins ${release}_layouts)
endforeach()
