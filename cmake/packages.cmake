# `cpack` makes a .deb, and a tarball whose command needs no other file.

set(CPACK_GENERATOR "")
if(ilmap_libc_archive)
  ilmap_add_client(ilmap_standalone cli/main.c)
  set_target_properties(ilmap_standalone PROPERTIES OUTPUT_NAME ilmap RUNTIME_OUTPUT_DIRECTORY standalone)
  target_link_options(ilmap_standalone PRIVATE -static)
  install(TARGETS ilmap_standalone COMPONENT tarball EXCLUDE_FROM_ALL)
  list(APPEND CPACK_GENERATOR TGZ)
endif()

find_program(ILMAP_SHLIBDEPS dpkg-shlibdeps)
if(ILMAP_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
install(FILES LICENSE RENAME copyright DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT deb EXCLUDE_FROM_ALL)
# Under /usr, Debian's zsh looks only here.
install(FILES ${ilmap_manual_folder}/_ilmap DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions
  COMPONENT deb EXCLUDE_FROM_ALL OPTIONAL)

set(CPACK_PACKAGE_FILE_NAME ilmap-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The ilmap project")
set(CPACK_PACKAGE_DESCRIPTION "ilmap reads EventPipe, LTTng and ETW traces with no .NET installed, and maps native
addresses to methods, IL offsets and source lines. This package holds the
command, the C library and its headers.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/package_contents.cmake)
set(CPACK_ILMAP_BUILD ${PROJECT_BINARY_DIR})
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
