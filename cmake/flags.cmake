# ilmap_flags: the language, warnings and instrumentation of all the project's C.

add_library(ilmap_flags INTERFACE)
target_include_directories(ilmap_flags INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/consumer/include)
target_compile_definitions(ilmap_flags INTERFACE _GNU_SOURCE _FILE_OFFSET_BITS=64
  ILMAP_RELEASE="${PROJECT_VERSION}")
target_compile_options(ilmap_flags INTERFACE -std=gnu11 -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wundef
  -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wwrite-strings $<$<BOOL:${ILMAP_WERROR}>:-Werror>)

if(ILMAP_SANITIZE)
  target_compile_options(ilmap_flags INTERFACE -fsanitize=${ILMAP_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer -g)
  target_link_options(ilmap_flags INTERFACE -fsanitize=${ILMAP_SANITIZE})
endif()
if(ILMAP_FUZZ)
  target_compile_options(ilmap_flags INTERFACE -fsanitize=fuzzer-no-link)
  target_link_options(ilmap_flags INTERFACE -fsanitize=fuzzer-no-link)
endif()
