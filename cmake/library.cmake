# libilmap: ilmap::ilmap is shared and ilmap::static is not. Whatever needs its internals links ilmap_objects.

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS base/*.c parsers/*.c consumer/*.c)
add_library(ilmap_objects OBJECT ${library_sources})
set_target_properties(ilmap_objects PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
# objcopy, below, cannot hide a symbol in objects made for link-time optimisation.
target_compile_options(ilmap_objects PRIVATE -fno-semantic-interposition -fno-lto)
target_link_libraries(ilmap_objects PUBLIC ilmap_flags PkgConfig::ILMAP_NEEDS Threads::Threads m)

file(GLOB protobuf_schemas CONFIGURE_DEPENDS schemas/*.proto)
foreach(schema ${protobuf_schemas})
  ilmap_add_protobuf(ilmap_objects ${schema})
endforeach()
ilmap_embed(flamegraph_page consumer/profile/flamegraph.html)

# All of the library as one object whose only global symbols are the API, so that no internal name can clash with
# one of the program that links it.
set(ilmap_sealed_object ${ilmap_generated}/ilmap.o)
add_custom_command(OUTPUT ${ilmap_sealed_object} DEPENDS ilmap_objects $<TARGET_OBJECTS:ilmap_objects>
  COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o ${ilmap_sealed_object} $<TARGET_OBJECTS:ilmap_objects>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${ilmap_sealed_object}
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(ilmap_static STATIC ${ilmap_sealed_object})
target_link_libraries(ilmap_static INTERFACE ${ILMAP_NEEDS_LDFLAGS} -pthread m)

set(version_script ${CMAKE_CURRENT_LIST_DIR}/libilmap.map)
add_library(ilmap_shared SHARED)
target_link_libraries(ilmap_shared PRIVATE ilmap_objects)
target_link_options(ilmap_shared PRIVATE LINKER:--version-script=${version_script})
if(NOT ILMAP_SANITIZE AND NOT ILMAP_FUZZ) # clang leaves its runtimes to the program.
  target_link_options(ilmap_shared PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(ilmap_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${version_script} EXPORT_NAME ilmap)
set_target_properties(ilmap_static PROPERTIES EXPORT_NAME static)

foreach(library ilmap_shared ilmap_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME ilmap LINKER_LANGUAGE C
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_INSTALL_LIBDIR} ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_INSTALL_LIBDIR})
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/consumer/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()
add_library(ilmap::ilmap ALIAS ilmap_shared)
add_library(ilmap::static ALIAS ilmap_static)
