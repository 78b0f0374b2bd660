# Programs that the benchmark builds when it needs them.

file(GLOB bench_sources CONFIGURE_DEPENDS bench/programs/*.c)
foreach(source ${bench_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(bench_${name} EXCLUDE_FROM_ALL ${source})
  set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY bench)
  target_link_libraries(bench_${name} PRIVATE ilmap_flags ilmap::static)
endforeach()
