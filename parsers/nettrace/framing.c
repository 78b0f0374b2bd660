#include "parsers/nettrace/framing.h"

#include <inttypes.h>

#include "parsers/nettrace/framing_v6.h"

enum {
	OLDEST_VERSION = 4,
	NEWEST_VERSION = 5,
	BLOCK_ALIGNMENT = 4,
};

struct ilmap_error *nettrace_unsupported(uint32_t version)
{
	return error_new(ERROR_UNSUPPORTED,
			 "nettrace version %" PRIu32 " is not supported; versions %d to %d are", version,
			 OLDEST_VERSION, NETTRACE_6);
}

struct ilmap_error *nettrace_read_header(struct cursor *c, struct trace_facts *facts)
{
	cursor_take(c, strlen(NETTRACE_MAGIC));
	// From version 6 on, a zero stands where the length of the second magic did.
	if (cursor_u32(c) == 0)
		return nettrace6_read_header(c, facts);
	cursor_take(c, sizeof(SERIALIZATION_MAGIC) - 1 - sizeof(uint32_t));
	struct object_type type;
	if (!object_begin(c, &type) || !object_type_is(&type, "Trace"))
		return damaged_header(c, "nettrace");
	if (type.version < OLDEST_VERSION || type.min_reader_version > NEWEST_VERSION)
		return nettrace_unsupported(type.version);
	return trace_object_decode(c, "nettrace", MIN_OF(type.version, (uint32_t)NEWEST_VERSION), facts);
}

struct ilmap_error *frame_header(struct piece piece,
				 struct ilmap_error *(*read)(struct cursor *c, struct trace_facts *facts),
				 struct trace_facts *header, size_t *consumed)
{
	struct cursor c = cursor_over(piece.bytes, piece.size);
	if (!header->format)
		TRY(read(&c, header));
	*consumed = c.overrun && !piece.last ? 0 : piece.size - cursor_left(&c);
	return NULL;
}

const char *block_name(enum block_kind kind)
{
	static const char *const names[] = {
		[BLOCK_EVENTS] = "EventBlock",
		[BLOCK_METADATA] = "MetadataBlock",
		[BLOCK_STACKS] = "StackBlock",
		[BLOCK_SEQUENCE_POINT] = "SPBlock",
	};
	return names[kind];
}

static enum block_kind kind_of(const struct object_type *type)
{
	for (enum block_kind kind = BLOCK_EVENTS; kind <= BLOCK_SEQUENCE_POINT; kind++) {
		if (object_type_is(type, block_name(kind)))
			return kind;
	}
	return BLOCK_UNKNOWN;
}

// Gives the position of the next known block, or of what may become one when more bytes come, or the end.
static size_t find_block(struct piece piece, size_t from)
{
	const uint8_t *end = piece.bytes + piece.size;
	for (const uint8_t *at = piece.bytes + from; at < end; at++) {
		if (!tag_begins_object(*at))
			continue;
		struct cursor c = {.pos = at, .end = end};
		struct object_type type;
		if (object_begin(&c, &type) ? kind_of(&type) != BLOCK_UNKNOWN : c.overrun && !piece.last)
			return (size_t)(at - piece.bytes);
	}
	return piece.size;
}

// Where the junk may go on in the next piece, that piece must start with a byte that is plainly junk. A tag
// there would be believed, although the search passes over it when the input is split elsewhere.
static size_t end_of_junk(struct piece piece, size_t start)
{
	size_t end = find_block(piece, start + 1);
	struct cursor c = cursor_over(piece.bytes + end, piece.size - end);
	if (piece.last || object_begin(&c, &(struct object_type){0}))
		return end;
	for (size_t at = end - 1; end - at < KIB; at--) {
		if (at == start || (piece.bytes[at] != TAG_NULL && !tag_begins_object(piece.bytes[at])))
			return at;
	}
	return end;
}

// The padding is that of the file's offset, unless bytes went missing earlier. An end tag proves the choice.
static bool find_body(struct cursor c, size_t expected_padding, size_t size, struct cursor *ret)
{
	for (size_t i = 0; i < BLOCK_ALIGNMENT; i++) {
		struct cursor attempt = c;
		bool padded = true;
		for (size_t padding = (expected_padding + i) % BLOCK_ALIGNMENT; padding; padding--)
			padded &= cursor_u8(&attempt) == 0 || i == 0;
		*ret = cursor_split(&attempt, size);
		if (padded && cursor_u8(&attempt) == TAG_END_OBJECT)
			return true;
	}
	return false;
}

static struct ilmap_error *frame_body(struct piece piece, struct cursor c, uint32_t size, size_t *position,
				      struct block *block)
{
	size_t start = (size_t)(c.pos - piece.bytes), padding = -(piece.offset + start) % BLOCK_ALIGNMENT;
	size_t needed = padding + MIN_OF((size_t)size, RECORD_BLOCK_LIMIT) + 1;
	bool enough = cursor_left(&c) >= needed;
	if ((enough || piece.last) && size <= RECORD_BLOCK_LIMIT && find_body(c, padding, size, &block->body)) {
		*position = (size_t)(block->body.end + 1 - piece.bytes);
		return NULL;
	}
	// With this much more, the search below gives the same result however the input is split.
	if (!piece.last && cursor_left(&c) < needed + KIB) {
		block->kind = BLOCK_NONE;
		return NULL;
	}
	start = MIN_OF(start + padding, piece.size);
	size_t next = find_block(piece, start), claimed_end = start + needed - padding - 1;
	if (size > RECORD_BLOCK_LIMIT && next >= claimed_end)
		return error_new(ERROR_LIMIT,
				 "byte %" PRIu64 ": a block of %" PRIu32 " bytes is past the limit of %zu MiB",
				 block->offset, size, RECORD_BLOCK_LIMIT / MIB);
	// A size that is too small leaves the body to run on to the next block, which may not have come yet.
	size_t limit = start + RECORD_BLOCK_LIMIT;
	if (!piece.last && piece.size - next < KIB && piece.size < limit + KIB) {
		block->kind = BLOCK_NONE;
		return NULL;
	}
	block->state = next == piece.size && !enough ? BLOCK_CUT : BLOCK_MISSIZED;
	bool tagged =
		next > start && next < MIN_OF(piece.size, limit) && piece.bytes[next - 1] == TAG_END_OBJECT;
	*position = tagged ? next : MIN_OF(next, claimed_end);
	block->body = cursor_over(piece.bytes + start, *position - start - tagged);
	return NULL;
}

static void frame_end(struct piece piece, size_t *position, struct block *block)
{
	// A run of end tags says no more than its last.
	while (piece.size - *position > strlen(NETTRACE_CUT_MARK) + 1 && piece.bytes[*position + 1] == TAG_NULL)
		++*position;
	struct cursor following = cursor_at(cursor_over(piece.bytes, piece.size), *position + 1);
	if (cursor_left(&following) < strlen(NETTRACE_CUT_MARK) && !piece.last)
		return;
	++*position;
	block->kind = bytes_start_with(following, NETTRACE_MAGIC) ? BLOCK_NEXT_TRACE : BLOCK_END;
	if (bytes_start_with(following, NETTRACE_CUT_MARK)) {
		*position += strlen(NETTRACE_CUT_MARK);
		block->kind = BLOCK_JUNK;
		block->state = BLOCK_CUT;
	}
}

struct ilmap_error *nettrace_next_block(struct piece piece, size_t *position, struct block *ret)
{
	*ret = (struct block){.offset = piece.offset + *position};
	if (*position == piece.size)
		return NULL;
	if (piece.bytes[*position] == TAG_NULL) {
		frame_end(piece, position, ret);
		return NULL;
	}
	struct cursor c = cursor_at(cursor_over(piece.bytes, piece.size), *position);
	struct object_type type;
	if (object_begin(&c, &type)) {
		uint32_t size = cursor_u32(&c);
		if (!c.overrun) {
			ret->kind = kind_of(&type);
			return frame_body(piece, c, size, position, ret);
		}
	}
	if (c.overrun && !piece.last)
		return NULL;
	size_t end = c.overrun ? piece.size : end_of_junk(piece, *position);
	ret->kind = end > *position ? BLOCK_JUNK : BLOCK_NONE;
	ret->state = c.overrun ? BLOCK_CUT : BLOCK_WHOLE;
	*position = end;
	return NULL;
}
