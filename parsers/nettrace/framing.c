#include "parsers/nettrace/framing.h"

#include <inttypes.h>

enum {
	OLDEST_VERSION = 4,
	NEWEST_VERSION = 5,
	BLOCK_ALIGNMENT = 4,
};

static struct ilmap_error *damaged_header(const struct cursor *c)
{
	return c->overrun ? NULL : error_new(ERROR_FORMAT, "the nettrace header is damaged");
}

static struct ilmap_error *unsupported_version(uint32_t version)
{
	return error_new(ERROR_UNSUPPORTED, "nettrace version %" PRIu32 " is not supported", version);
}

struct ilmap_error *nettrace_read_header(struct cursor *c, struct trace_facts *facts)
{
	const uint8_t *magic = cursor_take(c, sizeof(NETTRACE_MAGIC SERIALIZATION_MAGIC) - 1);
	if (!magic)
		return NULL;
	const uint8_t *after_magic = magic + strlen(NETTRACE_MAGIC);
	if (load_u32(after_magic) == 0)
		return unsupported_version(load_u32(after_magic + sizeof(uint32_t)));
	struct object_type type;
	if (!object_begin(c, &type) || !object_type_is(&type, "Trace"))
		return damaged_header(c);
	if (type.version < OLDEST_VERSION || type.min_reader_version > NEWEST_VERSION)
		return unsupported_version(type.version);

	struct trace_facts header = {.format = "nettrace", .format_version = type.version};
	trace_clock_decode(c, &header);
	uint32_t pointer_size = cursor_u32(c);
	header.pid = cursor_u32(c);
	cursor_u32(c); // The number of processors.
	header.sample_interval_ns = cursor_u32(c);
	if (c->overrun)
		return NULL;
	if ((pointer_size != sizeof(uint32_t) && pointer_size != sizeof(uint64_t)) ||
	    !header.ticks_per_second || cursor_u8(c) != TAG_END_OBJECT)
		return damaged_header(c);
	header.pointer_size = (uint8_t)pointer_size;
	*facts = header;
	return NULL;
}

static enum block_kind kind_of(const struct object_type *type)
{
	static const char *const names[] = {
		[BLOCK_EVENTS] = "EventBlock",
		[BLOCK_METADATA] = "MetadataBlock",
		[BLOCK_STACKS] = "StackBlock",
		[BLOCK_SEQUENCE_POINT] = "SPBlock",
	};
	for (enum block_kind kind = BLOCK_EVENTS; kind < COUNT_OF(names); kind++) {
		if (object_type_is(type, names[kind]))
			return kind;
	}
	return BLOCK_UNKNOWN;
}

// Gives the position of the next known block, or of what may become one when more bytes come, or the end.
static size_t find_block(struct piece piece, size_t from)
{
	const uint8_t *end = piece.bytes + piece.size;
	for (const uint8_t *at = piece.bytes + from;
	     (at = memchr(at, TAG_BEGIN_PRIVATE_OBJECT, (size_t)(end - at))); at++) {
		struct cursor c = {.pos = at, .end = end};
		struct object_type type;
		if (object_begin(&c, &type) ? kind_of(&type) != BLOCK_UNKNOWN : c.overrun && !piece.last)
			return (size_t)(at - piece.bytes);
	}
	return piece.size;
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
	block->state = next == piece.size && !enough ? BLOCK_CUT : BLOCK_MISSIZED;
	*position = MIN_OF(next, claimed_end);
	bool tagged = block->state == BLOCK_MISSIZED && next <= claimed_end && next > start;
	block->body = cursor_over(piece.bytes + start, *position - start - tagged);
	return NULL;
}

static bool starts_with(struct cursor c, const char *text)
{
	const uint8_t *bytes = cursor_take(&c, strlen(text));
	return bytes && memcmp(bytes, text, strlen(text)) == 0;
}

static void frame_end(struct piece piece, size_t *position, struct block *block)
{
	struct cursor following = cursor_at(cursor_over(piece.bytes, piece.size), *position + 1);
	if (cursor_left(&following) < strlen(NETTRACE_CUT_MARK) && !piece.last)
		return;
	++*position;
	block->kind = starts_with(following, NETTRACE_MAGIC) ? BLOCK_NEXT_TRACE : BLOCK_END;
	if (starts_with(following, NETTRACE_CUT_MARK)) {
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
	ret->kind = BLOCK_JUNK;
	ret->state = c.overrun ? BLOCK_CUT : BLOCK_WHOLE;
	*position = c.overrun ? piece.size : find_block(piece, *position + 1);
	return NULL;
}
