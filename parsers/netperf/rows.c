#include "parsers/netperf/rows.h"

#include <inttypes.h>

#include "parsers/nettrace/event_header.h"

enum {
	// An end tag, and a table of one reference, to that tag. Two more references follow.
	TRAILER_PREFIX_SIZE = 9,
	TRAILER_SIZE = 17,
	// The runtime's buffers hold no larger event.
	LARGEST_PLAUSIBLE_ROW = 1 << 20,
};

bool netperf_is_trace_type(const struct object_type *type)
{
	return object_type_is(type, "Trace") || object_type_is(type, "Microsoft.DotNet.Runtime.EventPipeFile");
}

struct ilmap_error *netperf_read_header(struct cursor *c, struct trace_facts *facts)
{
	cursor_take(c, sizeof(SERIALIZATION_MAGIC) - 1);
	struct object_type type;
	if (!object_begin(c, &type) || !netperf_is_trace_type(&type))
		return damaged_header(c, "netperf");
	if (!type.version || type.min_reader_version > NETPERF_WITH_BLOCKS)
		return error_new(ERROR_UNSUPPORTED, "netperf version %" PRIu32 " is not supported",
				 type.version);
	if (type.version >= NETPERF_WITH_BLOCKS)
		return trace_object_decode(c, "netperf", type.version, facts);

	// These versions give no pid or pointer size, and ran only on x64.
	struct trace_facts header = {.format = "netperf",
				     .format_version = type.version,
				     .pid = RECORD_NO_PID,
				     .pointer_size = sizeof(uint64_t)};
	cursor_u32(c); // A reference to the end of the rows.
	trace_clock_decode(c, &header);
	if (c->overrun || !header.ticks_per_second)
		return damaged_header(c, "netperf");
	*facts = header;
	return NULL;
}

bool netperf_row_next(struct cursor *c, struct netperf_row *ret)
{
	if (!cursor_left(c))
		return false;
	struct cursor before = *c, row = cursor_split(c, cursor_u32(c));
	if (c->overrun)
		return false;
	ret->metadata_id = cursor_u32(&row);
	ret->thread = cursor_u32(&row);
	ret->ticks = cursor_u64(&row);
	cursor_take(&row, (size_t)2 * ACTIVITY_ID_SIZE);
	ret->payload = cursor_split(&row, cursor_u32(&row));
	ret->stack = cursor_split(&row, cursor_u32(&row));
	if (!row.overrun && cursor_left(&row) < sizeof(uint32_t))
		return true;
	*c = before;
	return false;
}

static bool is_trailer(struct cursor c, uint64_t offset)
{
	return cursor_u8(&c) == TAG_END_OBJECT && cursor_u32(&c) == 1 && cursor_u32(&c) == (uint32_t)offset &&
	       !c.overrun;
}

// A row's three sizes have to agree, which stray bytes hardly ever do. Gives false when more bytes are needed.
static bool find_row(struct piece piece, size_t *position)
{
	for (; *position < piece.size; ++*position) {
		struct cursor c = cursor_over(piece.bytes + *position, piece.size - *position), start = c;
		struct netperf_row row;
		if (is_trailer(c, piece.offset + *position) || netperf_row_next(&c, &row))
			return true;
		if (!piece.last && c.overrun &&
		    (cursor_u32(&start) <= LARGEST_PLAUSIBLE_ROW || cursor_left(&start) < TRAILER_PREFIX_SIZE))
			return false;
	}
	return false;
}

static void frame_junk(struct piece piece, size_t *position, struct block *block)
{
	size_t start = *position;
	block->lost_sync = !find_row(piece, position);
	block->kind = *position > start || !block->lost_sync ? BLOCK_JUNK : BLOCK_NONE;
}

void netperf_next_rows(struct piece piece, bool lost_sync, size_t *position, struct block *ret)
{
	*ret = (struct block){.offset = piece.offset + *position};
	if (lost_sync) {
		frame_junk(piece, position, ret);
		return;
	}
	const struct cursor start = cursor_at(cursor_over(piece.bytes, piece.size), *position);
	struct cursor c = start, rest = start;
	for (struct netperf_row row; netperf_row_next(&c, &row);)
		rest = c;
	size_t size = cursor_left(&start) - cursor_left(&rest);
	if (size) {
		ret->kind = BLOCK_EVENTS;
		ret->body = cursor_over(start.pos, size);
		*position += size;
	} else if (!cursor_left(&rest) || (cursor_left(&rest) < TRAILER_SIZE && !piece.last)) {
		return;
	} else if (is_trailer(rest, ret->offset)) {
		ret->kind = BLOCK_END;
		*position += MIN_OF(cursor_left(&rest), (size_t)TRAILER_SIZE);
	} else if (!c.overrun || cursor_u32(&rest) > LARGEST_PLAUSIBLE_ROW) {
		ret->kind = BLOCK_JUNK;
		ret->lost_sync = true;
		++*position;
	} else if (piece.last) {
		ret->kind = BLOCK_JUNK;
		ret->state = BLOCK_CUT;
		*position = piece.size;
	}
}
