// The header and the event rows of netperf. Version 3 has its rows in blocks; before that they simply follow
// the header. Metadata is in rows among the others, and each row carries its own stack.
#pragma once

#include "parsers/nettrace/framing.h"

enum {
	NETPERF_WITH_NAMES = 2, // Version 1 gives a provider by its GUID.
	NETPERF_WITH_BLOCKS = 3,
};

struct netperf_row {
	uint64_t ticks;
	// 0 in a row of metadata. Before version 3, the offset of that row in the file.
	uint32_t metadata_id;
	uint32_t thread;
	struct cursor payload, stack;
};

bool netperf_is_trace_type(const struct object_type *type);
// As nettrace_read_header.
struct ilmap_error *netperf_read_header(struct cursor *c, struct trace_facts *facts);

// Before version 3: gives a run of whole rows as an event block, or the end, as nettrace_next_block would.
void netperf_next_rows(struct piece piece, bool lost_sync, size_t *position, struct block *ret);

// False at the end. If that lies inside a row, `overrun` is set; if a row makes no sense, `c` stays before it.
bool netperf_row_next(struct cursor *c, struct netperf_row *ret);
