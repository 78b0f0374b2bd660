# CPack reads this once for each kind of package. Install rules that name no component go into all of them.

if(CPACK_GENERATOR STREQUAL "DEB")
  set(components Unspecified command deb)
elseif(EXISTS ${CPACK_ILMAP_BUILD}/standalone/ilmap)
  set(components Unspecified tarball)
else()
  message(FATAL_ERROR "A tarball needs the static command. Build all targets; configuring says if it cannot.")
endif()

set(CPACK_INSTALL_CMAKE_PROJECTS "")
foreach(component ${components})
  list(APPEND CPACK_INSTALL_CMAKE_PROJECTS ${CPACK_ILMAP_BUILD} ilmap ${component} /)
endforeach()
