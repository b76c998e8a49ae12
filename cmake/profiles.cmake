# Nsight Systems' exports need SQLite. Without it they are refused, and all else works.
set(XFERLAB_SQLITE AUTO CACHE STRING "Read Nsight Systems exports: AUTO, ON or OFF")
if(XFERLAB_SQLITE STREQUAL AUTO)
  find_package(SQLite3 3.36 QUIET)
elseif(XFERLAB_SQLITE)
  find_package(SQLite3 3.36 REQUIRED)
endif()
if(SQLite3_FOUND)
  target_link_libraries(xferlab_dependencies INTERFACE SQLite::SQLite3)
  set_property(SOURCE src/interop/profiles/nsight.cpp PROPERTY COMPILE_DEFINITIONS XFERLAB_HAS_SQLITE)
else()
  message(STATUS "xferlab: Nsight Systems exports cannot be read, because SQLite is off or was not found")
endif()

# Every byte of a trace passes through these files, and traces reach gigabytes.
if(XFERLAB_QUICK)
  set_property(SOURCE src/interop/profiles/trace_events.cpp src/interop/profiles/trace_scanner.cpp PROPERTY COMPILE_OPTIONS -O2)
endif()
