// The payloads that tell what was inlined where: JittedMethodRichDebugInfo, MethodDetails and BulkType.
// Each decoder gives false for a payload that is too short.
#pragma once

#include "base/cursor.h"

// One event. The chunks of a body cut through its records, so they must be joined before they are read.
struct clr_rich_chunk {
	uint64_t method_id, native_version, il_version;
	uint32_t index;
	bool last;
	struct cursor data;
};

bool clr_rich_chunk_decode(struct cursor c, struct clr_rich_chunk *ret);

struct clr_rich_info {
	uint32_t node_count, row_count;
	struct cursor nodes, rows;
	unsigned pointer_size;
};

struct clr_rich_node {
	uint64_t method_id;
	uint32_t call_il;
	uint32_t child, sibling; // The last child and the previous sibling; 0 is none.
};

struct clr_rich_row {
	int32_t il;
	uint32_t node, native;
};

// True only if the joined chunks hold exactly what their header counts.
bool clr_rich_info_decode(struct cursor c, struct clr_rich_info *ret);
struct clr_rich_node clr_rich_next_node(struct clr_rich_info *info);
struct clr_rich_row clr_rich_next_row(struct clr_rich_info *info);

struct clr_method_details {
	uint64_t method_id, type_id;
	uint32_t token;
	uint32_t type_argument_count;
	uint64_t loader_module_id;
};

bool clr_method_details_decode(struct cursor c, struct clr_method_details *ret);

struct clr_type {
	uint64_t type_id, module_id;
	struct utf16 name; // Empty unless the keyword for type names was on.
};

// Gives the number of types that a BulkType claims, and leaves the cursor at the first.
uint32_t clr_bulk_type_begin(struct cursor *c);
bool clr_bulk_type_next(struct cursor *c, struct clr_type *ret);
