file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*.cpp)
list(FILTER test_sources EXCLUDE REGEX "/tests/(mpi/faults|fuzz/fuzzer|stand_in/(hip|nccl)/.*).cpp$")
if(NOT TARGET xferlab_kfd)
  list(FILTER test_sources EXCLUDE REGEX "/stand_in/(hsakmt|driver_test).cpp")
  add_test(NAME "the hsakmt driver" COMMAND ${CMAKE_COMMAND} -E echo "SKIPPED: hsakmt's headers were not found")
  set_tests_properties("the hsakmt driver" PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:")
endif()
if(XFERLAB_SANITIZE MATCHES undefined AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_compile_options(-fno-sanitize=function)  # a stand-in for a C library shares its layouts with us, but not our types
endif()
add_executable(xferlab_tests ${test_sources})
target_include_directories(xferlab_tests PRIVATE .)
# In one file only, so that a compiler cache serves the others to every checkout.
set_source_files_properties(support/source_folder.cpp PROPERTIES COMPILE_DEFINITIONS XFERLAB_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(xferlab_tests PRIVATE xferlab_api xferlab_core xferlab_warnings Catch2::Catch2WithMain
                                            $<TARGET_NAME_IF_EXISTS:xferlab_kfd>)
target_compile_options(xferlab_tests PRIVATE $<$<CONFIG:Release>:-O0>)
set_target_properties(xferlab_tests PROPERTIES UNITY_BUILD_BATCH_SIZE 12)
add_dependencies(xferlab_tests xferlab)

# The GPU module's host code on a stand-in, which needs only HIP's headers, from before its batch copies.
find_path(XFERLAB_HIP_INCLUDE hip/hip_version.h HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES include)
if(XFERLAB_HIP_INCLUDE)
  file(STRINGS ${XFERLAB_HIP_INCLUDE}/hip/hip_version.h known_hip REGEX "define HIP_VERSION_MAJOR [56]$")
endif()
if(known_hip)
  file(GLOB hip_stand_in CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/stand_in/hip/*.cpp)
  add_library(xferlab_hip_tests OBJECT ${hip_stand_in} ${host_sources} ${vendor}/api_hip.cpp)
  target_compile_definitions(xferlab_hip_tests PRIVATE XFERLAB_HIP __HIP_PLATFORM_AMD__)
  target_include_directories(xferlab_hip_tests PRIVATE .)
  target_include_directories(xferlab_hip_tests SYSTEM PRIVATE ${XFERLAB_HIP_INCLUDE})
  target_link_libraries(xferlab_hip_tests PRIVATE xferlab_dependencies xferlab_api xferlab_warnings Catch2::Catch2)
  target_compile_options(xferlab_hip_tests PRIVATE $<$<CONFIG:Release>:-O0>)
  target_link_libraries(xferlab_tests PRIVATE xferlab_hip_tests)
  foreach(age OLD NEW)
    add_library(nccl_${age} MODULE stand_in/nccl/library.cpp)
    target_include_directories(nccl_${age} PRIVATE . ../src)
    target_compile_definitions(nccl_${age} PRIVATE NCCL_IS_${age})
    target_compile_options(nccl_${age} PRIVATE -O0)
    target_link_libraries(nccl_${age} PRIVATE xferlab_warnings)
    target_compile_definitions(xferlab_hip_tests PRIVATE XFERLAB_${age}_NCCL="$<TARGET_FILE:nccl_${age}>")
    add_dependencies(xferlab_tests nccl_${age})
  endforeach()
else()
  add_test(NAME "several GPUs" COMMAND ${CMAKE_COMMAND} -E echo "SKIPPED: the headers of HIP 5 or 6 were not found")
  set_tests_properties("several GPUs" PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:")
endif()

if(TARGET xferlab-mpi)
  add_library(mpi_faults MODULE mpi/faults.cpp)
  target_link_libraries(mpi_faults PRIVATE MPI::MPI_CXX xferlab_warnings)
  target_compile_options(mpi_faults PRIVATE -fno-sanitize=all)
endif()

if(XFERLAB_FUZZ)
  add_executable(xferlab_fuzzer fuzz/fuzzer.cpp fuzz/readers.cpp)
  target_include_directories(xferlab_fuzzer PRIVATE .)
  target_link_libraries(xferlab_fuzzer PRIVATE xferlab_core xferlab_warnings -fsanitize=fuzzer)
endif()

include(Catch)
catch_discover_tests(xferlab_tests PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:" TIMEOUT 600)

# These drive the built program, and read its output with Python's own parsers.
if(NOT Python3_EXECUTABLE AND EXISTS /usr/bin/python3)
  set(Python3_EXECUTABLE /usr/bin/python3)  # the one that sees the distribution's packages
endif()
find_package(Python3 COMPONENTS Interpreter)
file(GLOB scripts CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/cli/test_*.py)
foreach(script IN LISTS scripts)
  get_filename_component(name ${script} NAME_WE)
  if(Python3_FOUND)
    add_test(NAME cli.${name} COMMAND Python3::Interpreter -B ${script} -v)
  else()
    add_test(NAME cli.${name} COMMAND ${CMAKE_COMMAND} -E echo "SKIPPED: Python 3 was not found")
  endif()
  set_tests_properties(cli.${name} PROPERTIES ENVIRONMENT "XFERLAB=$<TARGET_FILE:xferlab>;XFERLAB_SANITIZED=${XFERLAB_SANITIZE}" TIMEOUT 900
                                              SKIP_REGULAR_EXPRESSION "SKIPPED:")
endforeach()
# Left out of the builds with a sanitizer, where each takes minutes.
set_tests_properties(cli.test_amd_assembly cli.test_layers cli.test_install cli.test_limits cli.test_manual
                     cli.test_html cli.test_mpi cli.test_mpi_signals cli.test_published_data cli.test_sdma cli.test_verdicts
                     cli.test_bounds cli.test_many_files cli.test_stable_plans cli.test_messages cli.test_detours cli.test_health cli.test_published_machines
                     PROPERTIES LABELS unsanitized)
set_tests_properties(cli.test_mpi cli.test_mpi_signals PROPERTIES PROCESSORS 2)
set_tests_properties(cli.test_crossings PROPERTIES COST 1000 TIMEOUT 1800)  # the longest, so it starts first
