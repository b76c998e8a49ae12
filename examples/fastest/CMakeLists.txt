cmake_minimum_required(VERSION 3.16)
project(fastest LANGUAGES CXX)

find_package(xferlab 1 REQUIRED)
add_executable(fastest fastest.cpp)
target_link_libraries(fastest PRIVATE xferlab::xferlab)
