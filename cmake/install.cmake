# What `cmake --install` lays out. Nothing in it names the prefix, so the tree can be moved.

install(TARGETS ilmap_command EXPORT ilmap COMPONENT command)
install(TARGETS ilmap_shared ilmap_static EXPORT ilmap)
install(DIRECTORY consumer/include/ilmap TYPE INCLUDE)
install(DIRECTORY schemas DESTINATION ${CMAKE_INSTALL_DATADIR}/ilmap)
install(FILES gdb/ilmap-gdb.py DESTINATION ${CMAKE_INSTALL_DATADIR}/ilmap)
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} USE_SOURCE_PERMISSIONS
  PATTERN __pycache__ EXCLUDE)
install(FILES README.md LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ilmap)
install(EXPORT ilmap NAMESPACE ilmap:: FILE ilmapConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(${ilmap_generated}/ilmapConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${ilmap_generated}/ilmapConfigVersion.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH prefix_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" prefix_from_pkgconfig ${prefix_from_pkgconfig})
file(RELATIVE_PATH includedir_from_prefix ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN ILMAP_NEEDS_STATIC_LDFLAGS " " private_libraries)
configure_file(cmake/ilmap.pc.in ${ilmap_generated}/ilmap.pc @ONLY)
install(FILES ${ilmap_generated}/ilmap.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# Man pages and completion are written by a program that holds the command's own tables, so it must run here.
set(ilmap_manual_folder ${PROJECT_BINARY_DIR}/manual)
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  file(GLOB manual_sources CONFIGURE_DEPENDS cli/manual/*.c)
  ilmap_add_client(ilmap_write_manual ${manual_sources})
  set_target_properties(ilmap_write_manual PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${ilmap_generated})
  add_custom_command(OUTPUT ${ilmap_manual_folder}/ilmap.1 DEPENDS ilmap_write_manual VERBATIM
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${ilmap_manual_folder}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${ilmap_manual_folder}
    COMMAND ilmap_write_manual ${ilmap_manual_folder})
  add_custom_target(ilmap_manual ALL DEPENDS ${ilmap_manual_folder}/ilmap.1)
  install(DIRECTORY ${ilmap_manual_folder}/ DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 FILES_MATCHING PATTERN *.1)
  install(FILES ${ilmap_manual_folder}/ilmap.bash RENAME ilmap
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(FILES ${ilmap_manual_folder}/_ilmap DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
  install(FILES ${ilmap_manual_folder}/ilmap.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
endif()

# Installs the notices of the Debian packages that own the given files, with the licences that those refer to.
function(ilmap_install_notices)
  foreach(path ${ARGN})
    file(REAL_PATH ${path} path)
    list(APPEND paths ${path})
  endforeach()
  execute_process(COMMAND dpkg-query --search ${paths} OUTPUT_VARIABLE owners RESULT_VARIABLE failed ERROR_QUIET)
  if(failed)
    message(STATUS "ilmap: dpkg does not know every linked library: add their notices before you distribute")
  endif()
  string(REGEX REPLACE ":[^\n]*\n" ";" packages "${owners}")
  foreach(package ${packages})
    if(EXISTS /usr/share/doc/${package}/copyright)
      file(REAL_PATH /usr/share/doc/${package}/copyright notice)
      install(FILES ${notice} RENAME ${package} DESTINATION ${CMAKE_INSTALL_DOCDIR}/notices)
    endif()
  endforeach()
  install(DIRECTORY /usr/share/common-licenses DESTINATION ${CMAKE_INSTALL_DOCDIR}/notices OPTIONAL)
endfunction()

ilmap_install_notices(${ilmap_headers} ${ilmap_archives} ${ilmap_libc_archive})
