// The manifest of a single-file application: an executable with dlls and other files appended.
#pragma once

#include "parsers/image/view.h"

struct bundle {
	struct view file;
	struct cursor entries;
	uint32_t count, major;
};

struct bundle_member {
	struct view stored;
	uint64_t size;
	bool deflated; // `stored` is raw deflate data, and `size` only what the manifest claims.
};

// False if the file is no bundle. Reads the executable's own part to find the manifest.
bool bundle_parse(struct view file, struct bundle *ret);
// `name` is relative to the application's folder.
bool bundle_find(const struct bundle *bundle, const char *name, struct bundle_member *ret);
