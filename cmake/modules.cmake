# Code that needs a vendor's library goes into a module, which the program loads only when it has a use for it.
function(xferlab_module name)
  add_library(xferlab-${name} MODULE ${ARGN})
  set_target_properties(xferlab-${name} PROPERTIES CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
  target_link_libraries(xferlab-${name} PRIVATE xferlab_base xferlab_warnings ${CMAKE_DL_LIBS})
  if(NOT XFERLAB_SANITIZE)  # whose runtime Clang links only into programs
    target_link_options(xferlab-${name} PRIVATE LINKER:--no-undefined)
  endif()
  add_dependencies(xferlab xferlab-${name})
  set_property(TARGET xferlab-${name} PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)  # such as /opt/rocm/lib
  install(TARGETS xferlab-${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/xferlab)
  message(STATUS "xferlab: building the ${name} module")
endfunction()

function(xferlab_lacks option what)
  if(${option} STREQUAL ON)
    message(FATAL_ERROR "${option} is ON, but ${what} was not found")
  endif()
  message(STATUS "xferlab: ${what} was not found, so its module is left out")
endfunction()
