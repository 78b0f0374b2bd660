# The command. It links the sealed library, so it can use nothing but the public API.

file(GLOB command_sources CONFIGURE_DEPENDS cli/*.c)
list(FILTER command_sources EXCLUDE REGEX "/main\\.c$")
add_library(ilmap_subcommands OBJECT ${command_sources})
target_link_libraries(ilmap_subcommands PUBLIC ilmap_flags)
target_include_directories(ilmap_subcommands SYSTEM PUBLIC ${ILMAP_NEEDS_INCLUDE_DIRS})

# A program that holds every subcommand, with the given sources.
function(ilmap_add_client target)
  add_executable(${target} ${ARGN})
  if(ilmap_archives)
    add_dependencies(${target} ilmap_static)
    target_link_libraries(${target} PRIVATE ilmap_subcommands $<TARGET_FILE:ilmap_static>
      -Wl,--start-group ${ilmap_archives} -Wl,--end-group -pthread m)
    set_target_properties(${target} PROPERTIES LINK_DEPENDS ${ilmap_sealed_object})
    target_link_options(${target} PRIVATE LINKER:--gc-sections)
  else()
    target_link_libraries(${target} PRIVATE ilmap_subcommands ilmap_static)
  endif()
endfunction()

ilmap_add_client(ilmap_command cli/main.c)
set_target_properties(ilmap_command PROPERTIES OUTPUT_NAME ilmap EXPORT_NAME command
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_INSTALL_BINDIR})
file(CREATE_LINK ${CMAKE_INSTALL_BINDIR}/ilmap ${PROJECT_BINARY_DIR}/ilmap SYMBOLIC)
add_executable(ilmap::command ALIAS ilmap_command)
