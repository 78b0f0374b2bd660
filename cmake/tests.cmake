# ilmap_tests: all the C that the tests need. A plain build leaves it out.

add_custom_target(ilmap_tests)

function(ilmap_add_test_program target source)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${target} EXCLUDE_FROM_ALL ${source})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY tests)
  target_link_libraries(${target} PRIVATE ilmap_objects)
  add_dependencies(ilmap_tests ${target})
endfunction()

# Unit tests, which ctest builds and runs.
pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(CMOCKA_FOUND)
  add_test(NAME build_tests COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target ilmap_tests)
  set_tests_properties(build_tests PROPERTIES FIXTURES_SETUP built)
  file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/test_*.c)
  foreach(source ${unit_tests})
    get_filename_component(name ${source} NAME_WE)
    ilmap_add_test_program(${name} ${source})
    target_compile_definitions(${name} PRIVATE TEST_DATA="${PROJECT_SOURCE_DIR}/test-data")
    target_link_libraries(${name} PRIVATE PkgConfig::CMOCKA)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED built)
  endforeach()
  # Routes the library's allocations through the test that fails each in turn.
  foreach(function malloc calloc realloc reallocarray posix_memalign strdup strndup vasprintf)
    target_link_options(test_no_memory PRIVATE LINKER:--wrap=${function})
  endforeach()
else()
  message(STATUS "ilmap: no cmocka, so no unit tests")
endif()

# Drivers, through which the end-to-end tests reach what no command prints.
file(GLOB drivers CONFIGURE_DEPENDS tests/drivers/*.c)
foreach(source ${drivers})
  get_filename_component(name ${source} NAME_WE)
  ilmap_add_test_program(ilmap_${name} ${source})
endforeach()

file(GLOB fuzz_targets CONFIGURE_DEPENDS tests/fuzz/fuzz_*.c)
foreach(source ${fuzz_targets})
  get_filename_component(name ${source} NAME_WE)
  if(ILMAP_FUZZ)
    add_executable(${name} ${source})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY fuzz)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    # Compiled all the same, so that it keeps up with the code.
    add_library(${name} OBJECT EXCLUDE_FROM_ALL ${source})
    add_dependencies(ilmap_tests ${name})
  endif()
  target_link_libraries(${name} PRIVATE ilmap_objects)
endforeach()

# The tests build the examples against an installed tree. Here they get the project's warnings.
file(GLOB example_sources CONFIGURE_DEPENDS examples/*.c)
add_library(ilmap_examples OBJECT EXCLUDE_FROM_ALL ${example_sources})
target_link_libraries(ilmap_examples PRIVATE ilmap_flags)
add_dependencies(ilmap_tests ilmap_examples)
