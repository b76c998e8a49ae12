# Read by cpack. The package depends only on what the program needs. CPack's own search would add the libraries of every
# module, and so force ROCm and MPI on a machine that has no use for them.
if(CPACK_GENERATOR STREQUAL DEB AND NOT CPACK_DEBIAN_PACKAGE_DEPENDS)
  set(folder ${CPACK_XFERLAB_BUILD}/generated/shlibdeps)
  file(WRITE ${folder}/debian/control "")
  execute_process(COMMAND dpkg-shlibdeps -O ${CPACK_XFERLAB_BUILD}/xferlab WORKING_DIRECTORY ${folder}
                  OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_VARIABLE complaints RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "dpkg-shlibdeps failed: ${complaints}")
  endif()
  string(REPLACE "shlibs:Depends=" "" CPACK_DEBIAN_PACKAGE_DEPENDS "${found}")
endif()
