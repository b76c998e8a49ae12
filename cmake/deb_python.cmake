# Read by cpack, between installing and packing. Debian's Python looks in dist-packages, where others have site-packages.
if(CPACK_GENERATOR STREQUAL DEB)
  file(GLOB folders ${CPACK_TEMPORARY_DIRECTORY}/usr/lib/python3*/site-packages)
  foreach(folder IN LISTS folders)
    cmake_path(REPLACE_FILENAME folder dist-packages OUTPUT_VARIABLE renamed)
    file(RENAME ${folder} ${renamed})
  endforeach()
endif()
