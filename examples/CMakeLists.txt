# Builds the examples against an installed ilmap, or with -DILMAP_GIT=URL against one fetched from there.
cmake_minimum_required(VERSION 3.22)
project(ilmap_examples LANGUAGES C)

if(ILMAP_GIT)
  include(FetchContent)
  FetchContent_Declare(ilmap GIT_REPOSITORY ${ILMAP_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(ilmap)
else()
  find_package(ilmap 0.1 REQUIRED)
endif()

add_executable(dump dump.c)
target_link_libraries(dump PRIVATE ilmap::static)

add_executable(lookup lookup.c)
target_link_libraries(lookup PRIVATE ilmap::ilmap)

add_executable(stream stream.c)
target_link_libraries(stream PRIVATE ilmap::ilmap)
