# Debian has <hsakmt.h> and a shared library; ROCm has <hsakmt/hsakmt.h> and a static one.
if(NOT XFERLAB_HSAKMT)
  return()
endif()

set(hints ${XFERLAB_HSAKMT_ROOT} $ENV{ROCM_PATH} /opt/rocm)
find_library(XFERLAB_HSAKMT_LIBRARY hsakmt HINTS ${hints} PATH_SUFFIXES lib)
if(XFERLAB_HSAKMT_LIBRARY)
  # Headers from another version would compile, and then disagree with the library about its structs.
  string(REGEX REPLACE "/lib(64)?(/[^/]+)?/libhsakmt[^/]*$" "" prefix ${XFERLAB_HSAKMT_LIBRARY})
  find_file(XFERLAB_HSAKMT_HEADER hsakmt.h PATHS ${prefix}/include/hsakmt ${prefix}/include NO_DEFAULT_PATH)
  set(hsakmt_libraries ${XFERLAB_HSAKMT_LIBRARY})
  if(XFERLAB_HSAKMT_LIBRARY MATCHES "\\.a$")
    # Shared, so that this copy of hsakmt and HIP's get the same DRM file from one libdrm_amdgpu.
    # A ROCm that brings its own therefore comes first; the kernel refuses a process that has opened the GPU with two.
    foreach(name drm_amdgpu drm numa)
      find_library(XFERLAB_${name}_LIBRARY NAMES librocm_sysdeps_${name}.so lib${name}.so NAMES_PER_DIR
                   HINTS ${prefix}/lib/rocm_sysdeps/lib ${prefix}/lib /opt/amdgpu/lib/${CMAKE_LIBRARY_ARCHITECTURE})
      list(APPEND hsakmt_libraries ${XFERLAB_${name}_LIBRARY})
    endforeach()
  endif()
endif()
if(NOT XFERLAB_HSAKMT_HEADER OR hsakmt_libraries MATCHES NOTFOUND)
  xferlab_lacks(XFERLAB_HSAKMT "hsakmt (with libdrm and libnuma)")
  return()
endif()

# The driver's objects, which the tests link to a stand-in and the module to the real library.
xferlab_sources(kfd_sources executor/engines/sdma/kfd)
add_library(xferlab_kfd OBJECT ${kfd_sources})
target_link_libraries(xferlab_kfd PUBLIC xferlab_base PRIVATE xferlab_warnings)
target_include_directories(xferlab_kfd SYSTEM PUBLIC ${prefix}/include)
file(STRINGS ${XFERLAB_HSAKMT_HEADER} create_by_id REGEX "hsaKmtCreateQueueExt")
target_compile_definitions(xferlab_kfd PUBLIC XFERLAB_HSAKMT_CHOOSES_ENGINES=$<BOOL:${create_by_id}>)
if(XFERLAB_HSAKMT_HEADER MATCHES "/hsakmt/hsakmt.h$")
  target_compile_definitions(xferlab_kfd PUBLIC XFERLAB_HSAKMT_IN_FOLDER)
endif()

xferlab_module(hsakmt $<TARGET_OBJECTS:xferlab_kfd>)
target_link_libraries(xferlab-hsakmt PRIVATE ${hsakmt_libraries} Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(xferlab-hsakmt PRIVATE LINKER:--exclude-libs,ALL)
