# What `cmake --install` puts in place. Modules add themselves. A wheel takes the component `runtime`.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/xferlab)
install(TARGETS xferlab COMPONENT runtime)
install(TARGETS xferlab_library EXPORT xferlab LIBRARY COMPONENT runtime NAMELINK_COMPONENT Unspecified)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT xferlab NAMESPACE xferlab:: FILE xferlabConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(generated/xferlabConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/generated/xferlabConfigVersion.cmake DESTINATION ${package_folder})
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs configs examples TYPE DOC)

# The program writes these itself, from its own tables of options and keys.
function(xferlab_install_output folder name)
  set(file ${PROJECT_BINARY_DIR}/generated/share/${name})
  add_custom_command(TARGET xferlab POST_BUILD COMMAND xferlab ${ARGN} > ${file} BYPRODUCTS ${file})
  install(FILES ${file} DESTINATION ${folder})
endfunction()
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated/share)
xferlab_install_output(${CMAKE_INSTALL_MANDIR}/man1 xferlab.1 man)
xferlab_install_output(${CMAKE_INSTALL_DATADIR}/bash-completion/completions xferlab completion bash)
xferlab_install_output(${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d xferlab.fish completion fish)
xferlab_install_output(${CMAKE_INSTALL_DATADIR}/xferlab description.schema.json schema)
