cmake_minimum_required(VERSION 3.25)
project(xferlab VERSION 1.0.0 LANGUAGES CXX DESCRIPTION "Measures and validates GPU, host and network transfers")

option(XFERLAB_TESTS "Build the tests, if Catch2 is found" ON)
option(XFERLAB_WERROR "Treat warnings as errors" OFF)
option(XFERLAB_FUZZ "Build the fuzzer; needs Clang" OFF)
option(XFERLAB_UNITY "Compile each folder as one file, which builds faster" ON)
set(XFERLAB_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize takes them")
set(XFERLAB_CUDA AUTO CACHE STRING "Build the CUDA module: AUTO, ON or OFF")
set(XFERLAB_HIP AUTO CACHE STRING "Build the HIP module: AUTO, ON or OFF")
set(XFERLAB_HSAKMT AUTO CACHE STRING "Build the hsakmt module: AUTO, ON or OFF")
set(XFERLAB_VERBS AUTO CACHE STRING "Build the libibverbs module: AUTO, ON or OFF")
set(XFERLAB_MPI AUTO CACHE STRING "Build the MPI module: AUTO, ON or OFF")
set(XFERLAB_HSAKMT_ROOT "" CACHE PATH "Where to look for hsakmt first")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-semantic-interposition>)  # or that would stop inlining
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The program finds its vendor modules beside itself.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(GNUInstallDirs)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(EXPAT REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2)
if(NOT TARGET yaml-cpp::yaml-cpp)
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()

include(cmake/warnings.cmake)
include(cmake/fast_builds.cmake)
include(cmake/presets.cmake)

# Apart from the rest because vendor modules link it too.
xferlab_sources(base_sources src/model src/executor/packets)
list(FILTER base_sources EXCLUDE REGEX "sdma/dump.cpp$")  # it uses the parser
add_library(xferlab_base STATIC ${base_sources})
target_include_directories(xferlab_base PUBLIC src)
target_link_libraries(xferlab_base PUBLIC fmt::fmt PRIVATE xferlab_warnings)

# Filling and checking buffers is most of an unoptimised run.
set_property(SOURCE src/model/content.cpp PROPERTY COMPILE_OPTIONS $<$<CONFIG:Sanitize>:-O2>)

add_library(xferlab_dependencies INTERFACE)
target_link_libraries(xferlab_dependencies INTERFACE xferlab_base Threads::Threads nlohmann_json::nlohmann_json Boost::headers
                                                     yaml-cpp::yaml-cpp EXPAT::EXPAT ZLIB::ZLIB PkgConfig::hwloc ${CMAKE_DL_LIBS})
target_compile_definitions(xferlab_dependencies INTERFACE XFERLAB_VERSION="${PROJECT_VERSION}")

# Nothing that is timed is in these, and optimising them fully takes twice as long.
xferlab_sources(untimed_sources src/parser src/interop/transferbench src/interop/msccl src/interop/topologies src/interop/profiles src/executor/cluster src/analysis src/measure src/reporter src/api/jobs)
list(FILTER untimed_sources EXCLUDE REGEX "cluster/team.cpp$")
add_library(xferlab_untimed OBJECT ${untimed_sources} src/executor/packet_dump.cpp ${XFERLAB_PRESET_SOURCE})
target_compile_options(xferlab_untimed PRIVATE $<$<CONFIG:Release>:-O1>)

xferlab_sources(core_sources src/machine/fabric src/planner/cases src/planner/goals src/planner/schedules src/executor src/planner src/executor/engines src/executor/engines/cpu src/executor/engines/gpu src/executor/engines/mpi src/executor/engines/nccl src/executor/engines/nic
                src/executor/engines/file src/executor/engines/sdma src/machine/sim src/machine src/measure/rounds)
add_library(xferlab_core STATIC ${core_sources} src/executor/cluster/team.cpp $<TARGET_OBJECTS:xferlab_untimed>)
file(RELATIVE_PATH module_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/xferlab)
set_property(SOURCE src/machine/modules.cpp PROPERTY COMPILE_DEFINITIONS XFERLAB_MODULE_FOLDER="${module_folder}")
foreach(target xferlab_untimed xferlab_core)
  target_link_libraries(${target} PUBLIC xferlab_dependencies PRIVATE xferlab_warnings)
endforeach()

xferlab_sources(cli_sources src/interop src/interop/nvbandwidth src/interop/transferbench src/cli)
add_library(xferlab_cli OBJECT ${cli_sources})
target_link_libraries(xferlab_cli PRIVATE xferlab_dependencies xferlab_warnings CLI11::CLI11)
target_compile_options(xferlab_cli PRIVATE $<$<CONFIG:Release>:-O0>)
# The linker keeps the first copy of each template, so the best optimised objects must come first.
add_executable(xferlab $<TARGET_OBJECTS:xferlab_core> $<TARGET_OBJECTS:xferlab_base> $<TARGET_OBJECTS:xferlab_untimed>
                       $<TARGET_OBJECTS:xferlab_cli>)
target_link_libraries(xferlab PRIVATE xferlab_dependencies)

# Shared, and exporting only the public header's names, so that its users need none of our libraries' headers.
add_library(xferlab_api OBJECT src/api/xferlab.cpp)
target_include_directories(xferlab_api PUBLIC include)
target_link_libraries(xferlab_api PRIVATE xferlab_dependencies xferlab_warnings)
target_compile_options(xferlab_api PRIVATE $<$<CONFIG:Release>:-O0>)
add_library(xferlab_library SHARED $<TARGET_OBJECTS:xferlab_core> $<TARGET_OBJECTS:xferlab_base> $<TARGET_OBJECTS:xferlab_untimed>
                                   $<TARGET_OBJECTS:xferlab_api>)
add_library(xferlab::xferlab ALIAS xferlab_library)
set_target_properties(xferlab_library PROPERTIES OUTPUT_NAME xferlab EXPORT_NAME xferlab VERSION ${PROJECT_VERSION}
                                                 SOVERSION ${PROJECT_VERSION_MAJOR})
target_include_directories(xferlab_library PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(xferlab_library INTERFACE cxx_std_17)
target_link_libraries(xferlab_library PRIVATE xferlab_dependencies)
target_link_options(xferlab_library PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/api/exports.map)

add_executable(memcpy_peer benchmarks/memcpy_peer.cpp)
target_link_libraries(memcpy_peer PRIVATE xferlab_core xferlab_warnings)

include(cmake/profiles.cmake)
include(cmake/modules.cmake)
include(cmake/gpu_modules.cmake)
include(cmake/hsakmt_module.cmake)
include(cmake/network_modules.cmake)
include(cmake/install.cmake)
xferlab_compile_by_folder()

if(XFERLAB_TESTS)
  find_package(Catch2 QUIET)
  if(Catch2_FOUND)
    enable_testing()
    add_subdirectory(tests)
  else()
    message(STATUS "xferlab: no tests, because Catch2 was not found")
  endif()
endif()
