#include "worker/stored_values.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	// All providers of one CoreCLR version together have a few hundred sequence fields.
	SPARE_VALUES = 8192
};

// GLib's GArray.
struct glib_array {
	char *data;
	unsigned length;
};

static bool reserving;

void stored_values_reserve(void)
{
	reserving = true;
}

// The plugin finds this before GLib's own. The array in question is the only one of 64-bit items that gets its
// first size here, and GLib keeps the room of an array that shrinks.
struct glib_array *g_array_set_size(struct glib_array *array, unsigned length);

struct glib_array *g_array_set_size(struct glib_array *array, unsigned length)
{
	static struct glib_array *(*set_size)(struct glib_array *, unsigned);
	static unsigned (*item_size)(struct glib_array *);
	if (!set_size) {
		set_size = dlsym(RTLD_NEXT, "g_array_set_size");
		item_size = dlsym(RTLD_NEXT, "g_array_get_element_size");
	}
	if (reserving && !array->length && length && item_size(array) == sizeof(uint64_t))
		set_size(array, length + SPARE_VALUES);
	return set_size(array, length);
}
