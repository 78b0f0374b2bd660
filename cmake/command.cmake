# The command. It links the sealed library, so it can use nothing but the public API.

file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} cli/*.c)
list(FILTER command_sources EXCLUDE REGEX "^cli/(main\\.c|manual/)")
add_library(ilmap_subcommands OBJECT ${command_sources})
target_link_libraries(ilmap_subcommands PUBLIC ilmap_flags)
target_include_directories(ilmap_subcommands SYSTEM PUBLIC ${ILMAP_NEEDS_INCLUDE_DIRS})

# A program that holds every subcommand, with the given sources.
function(ilmap_add_client target)
  add_executable(${target} ${ARGN})
  # By file, since the target would bring the shared libraries with it.
  add_dependencies(${target} ilmap_static)
  target_link_libraries(${target} PRIVATE ilmap_subcommands $<TARGET_FILE:ilmap_static> ilmap_program_needs)
endfunction()

ilmap_add_client(ilmap_command cli/main.c)
set_target_properties(ilmap_command PROPERTIES OUTPUT_NAME ilmap EXPORT_NAME command
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_INSTALL_BINDIR})
file(CREATE_LINK ${CMAKE_INSTALL_BINDIR}/ilmap ${PROJECT_BINARY_DIR}/ilmap SYMBOLIC)
add_executable(ilmap::command ALIAS ilmap_command)
