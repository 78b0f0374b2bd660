// Finds the one recording in a file, a folder or an archive, and hands its parts to their format.
#pragma once

#include "consumer/input/format.h"

// Both give the format that was read.
struct ilmap_error *walk_path(struct reading *reading, const char *path, const struct input_format **ret);
struct ilmap_error *walk_source(struct reading *reading, struct source *source,
				const struct input_format **ret);
