# Unit tests, which ctest runs, and fuzz targets.

pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(CMOCKA_FOUND)
  file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/test_*.c)
  foreach(source ${unit_tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
    target_compile_definitions(${name} PRIVATE TEST_DATA="${PROJECT_SOURCE_DIR}/test-data")
    target_link_libraries(${name} PRIVATE ilmap_objects PkgConfig::CMOCKA)
    add_test(NAME ${name} COMMAND ${name})
  endforeach()
else()
  message(STATUS "ilmap: no cmocka, so no unit tests")
endif()

file(GLOB fuzz_targets CONFIGURE_DEPENDS tests/fuzz/fuzz_*.c)
foreach(source ${fuzz_targets})
  get_filename_component(name ${source} NAME_WE)
  if(ILMAP_FUZZ)
    add_executable(${name} ${source})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY fuzz)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${source}) # Compiled all the same, so that it keeps up with the code.
  endif()
  target_link_libraries(${name} PRIVATE ilmap_objects)
  target_compile_options(${name} PRIVATE -Wno-missing-prototypes) # libFuzzer has no C header.
endforeach()

# The tests build the examples against an installed tree. Here they get the project's warnings.
file(GLOB example_sources CONFIGURE_DEPENDS examples/*.c)
add_library(ilmap_examples OBJECT ${example_sources})
target_link_libraries(ilmap_examples PRIVATE ilmap_flags)
