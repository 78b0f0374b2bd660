// Scratch space that outlives nothing.
#pragma once

#include "base/error.h"

// $TMPDIR, or /tmp.
const char *temporary_folder(void);
// A private file without a name, which vanishes with its descriptor however the process ends.
struct ilmap_error *temporary_file_create(int *fd);
