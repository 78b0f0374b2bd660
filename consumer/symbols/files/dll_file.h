// An open dll. What it says of a method is worked out when first asked for. Threads may share it.
// Each question takes a MethodDef token, and gives NULL if the dll has no such method.
#pragma once

#include "consumer/symbols/files/dlls.h"
#include "consumer/symbols/files/image_bytes.h"
#include "consumer/symbols/files/memo.h"

// Takes the bytes over, also when it fails. Gives NULL if they are no PE file. The path must outlive it.
struct ilmap_error *dll_create(const char *path, struct image_bytes bytes, struct dll **ret);
void dll_destroy(struct dll *dll);

// Valid UTF-8, or NULL where the metadata is damaged.
struct method_names {
	const char *type, *name;
};

struct ilmap_error *dll_method_names(const struct dll *dll, uint32_t token, const struct method_names **ret);

struct il_layout {
	uint32_t size;	  // 0 if the method has no IL, or that is damaged.
	uint8_t starts[]; // A bit for each byte.
};

struct ilmap_error *dll_method_layout(const struct dll *dll, uint32_t token, const struct il_layout **ret);

static inline bool il_layout_starts_instruction(const struct il_layout *layout, uint32_t offset)
{
	return offset < layout->size && layout->starts[offset / 8] >> offset % 8 & 1;
}

struct il_call {
	struct method_identity target;
	uint32_t offset;
	bool is_callvirt, is_constrained;
};

struct il_calls {
	const struct il_call *items; // By member_name of the target, then by offset.
	size_t count;
};

struct ilmap_error *dll_method_calls(const struct dll *dll, uint32_t token, const struct il_calls **ret);

// A method's name without the interface that an explicit implementation puts before it.
const char *member_name(const char *name);
