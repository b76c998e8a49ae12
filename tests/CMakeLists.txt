file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*.cpp)
add_executable(xferlab_tests ${test_sources})
target_include_directories(xferlab_tests PRIVATE .)
target_compile_definitions(xferlab_tests PRIVATE XFERLAB_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(xferlab_tests PRIVATE xferlab_core xferlab_warnings Catch2::Catch2WithMain)
target_compile_options(xferlab_tests PRIVATE -O1)
add_dependencies(xferlab_tests xferlab)

include(Catch)
catch_discover_tests(xferlab_tests PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:" TIMEOUT 600)

# These drive the built program, and read its output with Python's own parsers.
find_package(Python3 COMPONENTS Interpreter)
file(GLOB scripts CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/cli/test_*.py)
foreach(script IN LISTS scripts)
  get_filename_component(name ${script} NAME_WE)
  if(Python3_FOUND)
    add_test(NAME cli.${name} COMMAND Python3::Interpreter -B ${script} -v)
  else()
    add_test(NAME cli.${name} COMMAND ${CMAKE_COMMAND} -E echo "SKIPPED: Python 3 was not found")
  endif()
  set_tests_properties(cli.${name} PROPERTIES ENVIRONMENT XFERLAB=$<TARGET_FILE:xferlab> TIMEOUT 900
                                              SKIP_REGULAR_EXPRESSION "SKIPPED:")
endforeach()
