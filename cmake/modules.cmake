# The program and each module carry one version, which follows the headers that they share.
set(module_sources executor/engines/gpu/vendor executor/engines/sdma/kfd executor/engines/nic/verbs executor/engines/mpi/library
                   machine/vendor)
set(module_version ${PROJECT_BINARY_DIR}/generated/module_version.cpp)
add_custom_command(OUTPUT ${module_version} DEPENDS ${CMAKE_CURRENT_LIST_DIR}/module_version.cmake DEPFILE ${module_version}.d
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/src "-DFOLDERS=${module_sources}" -DOUTPUT=${module_version}
          -P ${CMAKE_CURRENT_LIST_DIR}/module_version.cmake VERBATIM)
add_custom_target(xferlab_module_version DEPENDS ${module_version})

function(xferlab_carry_module_version target)
  target_sources(${target} PRIVATE ${module_version})
  add_dependencies(${target} xferlab_module_version)
endfunction()
xferlab_carry_module_version(xferlab_machine)

# Code that needs a vendor's library goes into a module, which the program loads only when it has a use for it.
function(xferlab_module name)
  add_library(xferlab-${name} MODULE ${ARGN})
  xferlab_carry_module_version(xferlab-${name})
  set_target_properties(xferlab-${name} PROPERTIES CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
  target_link_libraries(xferlab-${name} PRIVATE xferlab_base xferlab_warnings ${CMAKE_DL_LIBS})
  if(NOT XFERLAB_SANITIZE)  # whose runtime Clang links only into programs
    target_link_options(xferlab-${name} PRIVATE LINKER:--no-undefined)
  endif()
  add_dependencies(xferlab xferlab-${name})
  if(XFERLAB_PORTABLE)
    set_property(TARGET xferlab-${name} PROPERTY INSTALL_RPATH ${module_search_path})
  else()
    set_property(TARGET xferlab-${name} PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)  # such as /opt/rocm/lib
  endif()
  install(TARGETS xferlab-${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/xferlab COMPONENT runtime)
  message(STATUS "xferlab: building the ${name} module")
endfunction()

function(xferlab_lacks option what)
  if(${option} STREQUAL ON)
    message(FATAL_ERROR "${option} is ON, but ${what} was not found")
  endif()
  message(STATUS "xferlab: ${what} was not found, so its module is left out")
endfunction()
