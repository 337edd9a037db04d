# What differs when pip builds Sluice. It is installed into the Python package, and takes LibTorch from PyTorch.
set(SLUICE_BUNDLED_RUNTIME "" CACHE STRING "The compiler's own libraries, for a wheel that must run on older systems")
set(SLUICE_NOTICES "" CACHE PATH "The licences of the libraries that the wheel will hold")

find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND ${Python_EXECUTABLE} -c "import importlib.metadata as m; d = m.distribution('torch'); print(d.locate_file('torch'), d.version, sep=';', end='')"
                OUTPUT_VARIABLE torch COMMAND_ERROR_IS_FATAL ANY)
list(GET torch 0 folder)
list(GET torch 1 version)
set(SLUICE_TORCH_LIBRARY ${folder}/lib/libtorch_cpu.so CACHE FILEPATH "" FORCE)

file(WRITE ${PROJECT_BINARY_DIR}/torch_version ${version})
install(FILES ${PROJECT_BINARY_DIR}/torch_version DESTINATION lib/sluice)
foreach(library IN LISTS SLUICE_BUNDLED_RUNTIME)
  get_filename_component(name ${library} NAME)
  file(REAL_PATH ${library} file)
  install(PROGRAMS ${file} DESTINATION lib RENAME ${name})
  install(CODE "execute_process(COMMAND ${CMAKE_STRIP} \${CMAKE_INSTALL_PREFIX}/lib/${name} COMMAND_ERROR_IS_FATAL ANY)")
endforeach()
if(SLUICE_NOTICES)
  install(DIRECTORY ${SLUICE_NOTICES}/ DESTINATION share/licenses)
endif()
