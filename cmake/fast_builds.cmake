# Most of a file's time goes on templates that its neighbours instantiate too, so each folder is compiled as one file.
# A name that is private to a file must therefore be unique in its folder.
set(CMAKE_UNITY_BUILD ${XFERLAB_UNITY})

find_program(XFERLAB_CCACHE ccache)
if(XFERLAB_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${XFERLAB_CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${XFERLAB_CCACHE})
endif()

# Sets the variable to the sources of some folders.
function(xferlab_sources variable)
  foreach(folder IN LISTS ARGN)
    file(GLOB own CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.cpp)
    string(REGEX REPLACE "^src/" "" group ${folder})
    string(REGEX REPLACE "/.*" "" group ${group})
    set_source_files_properties(${own} PROPERTIES UNITY_GROUP ${group})
    list(APPEND sources ${own})
  endforeach()
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Called once the targets of a folder exist.
function(xferlab_compile_by_folder)
  get_directory_property(targets BUILDSYSTEM_TARGETS)
  set_target_properties(${targets} PROPERTIES UNITY_BUILD_MODE GROUP)
endfunction()
