# C that is made from other files.

set(ilmap_generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${ilmap_generated})
target_include_directories(ilmap_flags SYSTEM INTERFACE ${ilmap_generated})

# Compiles schemas/NAME.proto into the target. Its header is "NAME.pb-c.h".
function(ilmap_add_protobuf target schema)
  get_filename_component(name ${schema} NAME_WE)
  get_filename_component(folder ${schema} DIRECTORY)
  set(outputs ${ilmap_generated}/${name}.pb-c.c ${ilmap_generated}/${name}.pb-c.h)
  add_custom_command(OUTPUT ${outputs} DEPENDS ${schema} VERBATIM
    COMMAND ${ILMAP_PROTOC} --proto_path=${folder} --c_out=${ilmap_generated} ${schema})
  set_source_files_properties(${outputs} PROPERTIES COMPILE_OPTIONS -w)
  target_sources(${target} PRIVATE ${outputs})
endfunction()

# Makes the header "NAME.h", which defines `static const unsigned char NAME[]`: the file's bytes and a zero.
function(ilmap_embed name file)
  get_filename_component(file ${file} ABSOLUTE)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  file(CONFIGURE OUTPUT ${ilmap_generated}/${name}.h
    CONTENT "#pragma once\nstatic const unsigned char ${name}[] = {${bytes}0};\n")
endfunction()
