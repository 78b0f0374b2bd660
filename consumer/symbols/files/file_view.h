// A view of a regular file that reads each block when it is first asked for. It keeps no descriptor open. If
// the file changes or goes away, what has been read stays, and the rest can no longer be read.
#pragma once

#include "base/error.h"
#include "parsers/image/view.h"

struct ilmap_error *file_view_open(const char *path, struct view *ret);
// Takes the view that file_view_open gave, or a zeroed one.
void file_view_close(struct view *view);
