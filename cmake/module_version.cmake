# A script for the build: writes the source file OUTPUT, which holds a digest of every header under ROOT that the code in
# FOLDERS shares with the program. OUTPUT is touched only when the digest changes.
cmake_minimum_required(VERSION 3.25)

foreach(folder IN LISTS FOLDERS)
  file(GLOB files ${ROOT}/${folder}/*.*pp ${ROOT}/${folder}/*.cu ${ROOT}/${folder}/*.cuh)
  if(NOT files)
    message(FATAL_ERROR "there is no module in ${ROOT}/${folder}")
  endif()
  list(APPEND own ${files})
endforeach()

set(seen ${own})
set(unread ${own})
while(unread)
  list(POP_FRONT unread file)
  file(STRINGS ${file} includes REGEX "^#include \"")
  list(TRANSFORM includes REPLACE "^#include \"([^\"]+)\".*" "\\1")
  list(TRANSFORM includes PREPEND ${ROOT}/)
  foreach(header IN LISTS includes)
    if(EXISTS ${header} AND NOT header IN_LIST seen)
      list(APPEND seen ${header})
      list(APPEND unread ${header})
      file(SHA256 ${header} digest)
      list(APPEND digests ${digest})
    endif()
  endforeach()
endwhile()

list(SORT digests)
string(SHA256 version "${digests}")
file(CONFIGURE OUTPUT ${OUTPUT} @ONLY CONTENT [[
extern "C" __attribute__((visibility("default"))) const char* xferlab_module_version() { return "xferlab module @version@"; }
]])

list(PREPEND seen ${OUTPUT}:)
list(TRANSFORM seen REPLACE " " "\\\\ ")
list(JOIN seen " " rule)
file(WRITE ${OUTPUT}.d "${rule}\n")
