# Routes the library's allocations through the test that fails each in turn.
if(TARGET test_no_memory)
  foreach(function malloc calloc realloc reallocarray posix_memalign strdup strndup vasprintf)
    target_link_options(test_no_memory PRIVATE LINKER:--wrap=${function})
  endforeach()
endif()
