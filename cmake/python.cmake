# The Python package, in the folder `python` of the build and in an installation.
if(NOT XFERLAB_PYTHON OR XFERLAB_SANITIZE)  # Python could not load it
  return()
endif()
if(NOT Python_EXECUTABLE)
  # The one on the path if it has pybind11, or else the one that sees the distribution's packages.
  find_program(path_python python3)
  execute_process(COMMAND ${path_python} -c "import pybind11" RESULT_VARIABLE lacks_pybind11 OUTPUT_QUIET ERROR_QUIET)
  if(lacks_pybind11 AND EXISTS /usr/bin/python3)
    set(path_python /usr/bin/python3)
  endif()
  set(Python_EXECUTABLE ${path_python} CACHE FILEPATH "The Python that the module is built for")
endif()
find_package(Python 3.10 COMPONENTS Interpreter Development.Module QUIET)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import pybind11; print(pybind11.get_include(), end='')"
                  OUTPUT_VARIABLE own_pybind11 ERROR_QUIET)
  find_path(XFERLAB_PYBIND11_INCLUDE pybind11/pybind11.h HINTS ${own_pybind11})
endif()
if(NOT Python_FOUND OR NOT XFERLAB_PYBIND11_INCLUDE)
  xferlab_lacks(XFERLAB_PYTHON "Python 3.10 or later, with its headers and pybind11,")
  return()
endif()

set(python_package ${PROJECT_BINARY_DIR}/python/xferlab)
xferlab_sources(python_sources api/python)
Python_add_library(xferlab_python MODULE WITH_SOABI ${python_sources})
set_target_properties(xferlab_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${python_package}
                                                CXX_VISIBILITY_PRESET hidden)
target_include_directories(xferlab_python PRIVATE src)
target_include_directories(xferlab_python SYSTEM PRIVATE ${XFERLAB_PYBIND11_INCLUDE})
target_link_libraries(xferlab_python PRIVATE xferlab_library xferlab_warnings)
add_dependencies(xferlab_python xferlab)  # and so its vendor modules
file(GLOB python_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/python/xferlab python/xferlab/*.*)
foreach(file IN LISTS python_files)
  configure_file(python/xferlab/${file} ${python_package}/${file} COPYONLY)
endforeach()

# An installation has the package below the library, and a wheel has the library below the package.
set(python_folder lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
set(installed_package ${python_folder}/site-packages/xferlab)
file(RELATIVE_PATH library_folder ${CMAKE_INSTALL_PREFIX}/${installed_package} ${CMAKE_INSTALL_FULL_LIBDIR})
string(REGEX REPLACE "/$" "" library_folder ${library_folder})
set(search_path $ORIGIN/${CMAKE_INSTALL_LIBDIR} $ORIGIN/${library_folder})
if(XFERLAB_PORTABLE)
  list(APPEND search_path $ORIGIN/${CMAKE_INSTALL_LIBDIR}/xferlab $ORIGIN/${library_folder}/xferlab)
  # Or pybind11 would share its state with modules that have another libstdc++.
  target_compile_definitions(xferlab_python PRIVATE PYBIND11_BUILD_ABI="_xferlab")
endif()
set_property(TARGET xferlab_python PROPERTY INSTALL_RPATH ${search_path})
install(TARGETS xferlab_python DESTINATION ${installed_package})
install(DIRECTORY python/xferlab/ DESTINATION ${installed_package} PATTERN __pycache__ EXCLUDE PATTERN _command.py EXCLUDE)
install(TARGETS xferlab_python DESTINATION . COMPONENT wheel EXCLUDE_FROM_ALL)
message(STATUS "xferlab: building the Python module for ${Python_EXECUTABLE}")
