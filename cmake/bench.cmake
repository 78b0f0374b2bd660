# The benchmark's programs. They reach the library's internals, and link the rest as the command does, so that they
# start as soon.

file(GLOB bench_sources CONFIGURE_DEPENDS bench/programs/*.c)
foreach(source ${bench_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(bench_${name} EXCLUDE_FROM_ALL ${source} $<TARGET_OBJECTS:ilmap_objects>)
  set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY bench)
  target_link_libraries(bench_${name} PRIVATE ilmap_flags ilmap_program_needs)
  add_dependencies(ilmap_tests bench_${name}) # So that it keeps up with the code.
endforeach()
