#pragma once

#include <ilmap/tables.h>

#include "base/arena.h"

// The text of a line, without its indentation, from the file as it is on this machine. NULL if `line` is NULL,
// if there is no such file, or if the statement's columns do not fit the text, which shows another version.
const char *source_text(struct arena *arena, const struct ilmap_line *line);
