# What scripts/package adds to the build, so that its files need no C++ runtime of the machine's. XFERLAB_PORTABLE is the
# folder of its tools.

# Each file has libstdc++ inside it, and hides it from a process that has its own. The two must still agree on who
# allocates, since strings cross, and on the count of exceptions in flight, so for those the process's comes first.
set(shared_with_the_process "_Znw*; _Zna*; _Zdl*; _Zda*; _ZSt15?et_new_handler*; __cxa_get_globals*;")
set(module_exports ${PROJECT_BINARY_DIR}/generated/module_exports.map)
file(CONFIGURE OUTPUT ${module_exports} CONTENT "{ global: xferlab_*; PyInit_*; ${shared_with_the_process} local: *; };\n")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${library_exports})
file(READ ${library_exports} exports)
string(REPLACE "global:" "global: ${shared_with_the_process}" exports "${exports}")
set(library_exports ${PROJECT_BINARY_DIR}/generated/library_exports.map)
file(CONFIGURE OUTPUT ${library_exports} CONTENT "${exports}")
add_link_options(-static-libstdc++ -pthread LINKER:-z,now,-z,relro,--gc-sections,--enable-new-dtags)
string(APPEND CMAKE_MODULE_LINKER_FLAGS " -Wl,--version-script=${module_exports}")
string(APPEND CMAKE_EXE_LINKER_FLAGS " -Wl,--export-dynamic-symbol=__cxa_get_globals*")

# The unwinder stays shared, because an exception cannot pass between two of them. A process that has one keeps its own.
file(REAL_PATH ${XFERLAB_PORTABLE}/compiler/lib/libgcc_s.so.1 unwinder)
install(FILES ${unwinder} DESTINATION ${CMAKE_INSTALL_LIBDIR}/xferlab RENAME libgcc_s.so.1 COMPONENT runtime)
set(CMAKE_INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR}/xferlab)
set(module_search_path /opt/rocm/lib)
install(DIRECTORY ${XFERLAB_PORTABLE}/libraries/licences DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT runtime)
