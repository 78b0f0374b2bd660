# The two optional parts for LTTng: the worker that reads traces, and the module with which Mono writes them.

set(worker_folder ${CMAKE_INSTALL_LIBEXECDIR}/ilmap)
set(worker_path ${CMAKE_INSTALL_FULL_LIBEXECDIR}/ilmap/ilmap-ctf-worker)
file(RELATIVE_PATH worker_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${worker_path})
file(RELATIVE_PATH worker_from_library ${CMAKE_INSTALL_FULL_LIBDIR} ${worker_path})
set_property(SOURCE consumer/input/ctf/locate.c PROPERTY COMPILE_DEFINITIONS ILMAP_WORKER_INSTALLED="${worker_path}"
  ILMAP_WORKER_FROM_COMMAND="${worker_from_command}" ILMAP_WORKER_FROM_LIBRARY="${worker_from_library}")

# Both take only these parts of the library, and so need none of its other dependencies.
set(text_sources base/arena.c base/array.c base/error.c base/hash.c base/text.c base/writer.c)

pkg_check_modules(ILMAP_BABELTRACE IMPORTED_TARGET babeltrace2 icu-uc)
if(ILMAP_BABELTRACE_FOUND)
  file(GLOB worker_sources CONFIGURE_DEPENDS worker/*.c)
  add_executable(ilmap_worker ${worker_sources} ${text_sources} base/temporary.c parsers/ctf/names.c
    parsers/ctf/wire.c)
  set_target_properties(ilmap_worker PROPERTIES OUTPUT_NAME ilmap-ctf-worker RUNTIME_OUTPUT_DIRECTORY ${worker_folder})
  if(ILMAP_SANITIZE)
    target_compile_definitions(ilmap_worker PRIVATE ILMAP_SANITIZED)
  endif()
  target_link_libraries(ilmap_worker PRIVATE ilmap_flags PkgConfig::ILMAP_BABELTRACE ${CMAKE_DL_LIBS})
  install(TARGETS ilmap_worker DESTINATION ${worker_folder})
  add_dependencies(ilmap_command ilmap_worker)
else()
  message(STATUS "ilmap: no libbabeltrace2, so LTTng traces cannot be read")
endif()

pkg_check_modules(ILMAP_MONO mono-2)
pkg_check_modules(ILMAP_UST IMPORTED_TARGET lttng-ust>=2.13 icu-uc)
if(ILMAP_MONO_FOUND AND ILMAP_UST_FOUND)
  file(GLOB mono_sources CONFIGURE_DEPENDS mono/*.c)
  add_library(ilmap_mono MODULE ${mono_sources} ${text_sources} base/file.c consumer/symbols/files/file_view.c
    parsers/image/pe.c)
  set_target_properties(ilmap_mono PROPERTIES OUTPUT_NAME mono-profiler-ilmap C_VISIBILITY_PRESET hidden)
  # Mono could not load a module that needs a sanitizer's runtime.
  get_target_property(mono_options ilmap_flags INTERFACE_COMPILE_OPTIONS)
  list(FILTER mono_options EXCLUDE REGEX sanitize)
  target_compile_options(ilmap_mono PRIVATE ${mono_options})
  target_compile_definitions(ilmap_mono PRIVATE $<TARGET_PROPERTY:ilmap_flags,INTERFACE_COMPILE_DEFINITIONS>)
  target_include_directories(ilmap_mono PRIVATE ${PROJECT_SOURCE_DIR})
  # Mono's own symbols come from the process that loads the module.
  target_include_directories(ilmap_mono SYSTEM PRIVATE ${ILMAP_MONO_INCLUDE_DIRS})
  target_link_libraries(ilmap_mono PRIVATE PkgConfig::ILMAP_UST Threads::Threads)
  install(TARGETS ilmap_mono DESTINATION ${CMAKE_INSTALL_LIBDIR})
else()
  message(STATUS "ilmap: no headers of Mono or LTTng-UST 2.13, so no Mono module")
endif()
