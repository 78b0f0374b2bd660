#include "parsers/nettrace/framing_v6.h"

#include "parsers/nettrace/event_header.h"

enum {
	BLOCK_HEADER_SIZE = 4,
	BLOCK_SIZE_BITS = 24,
	KIND_TRACE = 1,
	// A block header and the header of its events.
	EVENT_BLOCK_PREFIX_SIZE = 24,
};

// In the file's numbering. Label lists are ignored: of all that they give, only an event's version could
// matter, and writers get that wrong.
static const enum block_kind kinds[] = {
	BLOCK_END,    BLOCK_JUNK,    BLOCK_EVENTS,	    BLOCK_METADATA, BLOCK_SEQUENCE_POINT,
	BLOCK_STACKS, BLOCK_THREADS, BLOCK_REMOVED_THREADS, BLOCK_IGNORED,
};

static uint32_t read_block_header(struct cursor *c, size_t *size)
{
	uint32_t header = cursor_u32(c);
	*size = header & ((UINT32_C(1) << BLOCK_SIZE_BITS) - 1);
	return header >> BLOCK_SIZE_BITS;
}

// Leaves `*ret` alone unless the text is a number that fits.
static void parse_decimal(struct cursor text, uint32_t *ret)
{
	uint64_t value = 0;
	for (const uint8_t *digit = text.pos; digit < text.end; digit++) {
		value = value * 10 + *digit - '0';
		if (*digit < '0' || *digit > '9' || value > UINT32_MAX)
			return;
	}
	if (text.pos < text.end)
		*ret = (uint32_t)value;
}

struct ilmap_error *nettrace6_read_header(struct cursor *c, struct trace_facts *facts)
{
	struct trace_facts header = {
		.format = "nettrace", .format_version = cursor_u32(c), .pid = RECORD_NO_PID};
	if (!c->overrun && header.format_version != NETTRACE_6)
		return nettrace_unsupported(header.format_version);
	cursor_u32(c); // The minor version, which only adds things.
	size_t size;
	uint32_t kind = read_block_header(c, &size), interval = 0;
	struct cursor body = cursor_split(c, size);
	if (c->overrun)
		return NULL;
	trace_clock_decode(&body, &header);
	uint32_t pointer_size = cursor_u32(&body);
	for (uint32_t pairs = cursor_u32(&body); pairs && !body.overrun; pairs--) {
		struct cursor key = nettrace6_string(&body), value = nettrace6_string(&body);
		if (nettrace6_string_is(key, "ProcessId"))
			parse_decimal(value, &header.pid);
		if (nettrace6_string_is(key, "ExpectedCPUSamplingRate"))
			parse_decimal(value, &interval);
	}
	if (kind != KIND_TRACE || body.overrun || !header.ticks_per_second ||
	    (pointer_size != sizeof(uint32_t) && pointer_size != sizeof(uint64_t)))
		return damaged_header(c, "nettrace");
	header.pointer_size = (uint8_t)pointer_size;
	header.sample_interval_ns = interval;
	*facts = header;
	return NULL;
}

// Blocks have no tags, but the start of an event block is regular enough to be found. Gives NULL for none.
static const uint8_t *find_event_block(const uint8_t *from, const uint8_t *end)
{
	// The kind, and the usual size of the events' header.
	static const uint8_t mark[] = {2, 20, 0};
	const size_t before_mark = BLOCK_HEADER_SIZE - 1;
	for (; end - from >= EVENT_BLOCK_PREFIX_SIZE; from++) {
		const uint8_t *found =
			memmem(from + before_mark, (size_t)(end - from) - before_mark, mark, sizeof(mark));
		if (!found || end - (from = found - before_mark) < EVENT_BLOCK_PREFIX_SIZE)
			break;
		struct cursor c = {.pos = from, .end = end};
		size_t size;
		read_block_header(&c, &size);
		struct event_block block = event_block_open(c);
		uint16_t flags = load_u16(c.pos + sizeof(uint16_t));
		if (size > EVENT_BLOCK_PREFIX_SIZE && flags <= 1 && block.min_ticks &&
		    block.min_ticks <= block.max_ticks)
			return from;
	}
	return NULL;
}

static bool is_all_zero(struct cursor c)
{
	while (c.pos < c.end && !*c.pos)
		c.pos++;
	return c.pos == c.end;
}

// What follows an end block tells a true end from zeros that replaced part of the file.
static void frame_end(struct piece piece, struct cursor rest, size_t *position, struct block *block)
{
	if (cursor_left(&rest) < strlen(NETTRACE_MAGIC) && !piece.last)
		return;
	bool another = bytes_start_with(rest, NETTRACE_MAGIC);
	struct cursor next_header =
		cursor_over(rest.pos, MIN_OF(cursor_left(&rest), (size_t)BLOCK_HEADER_SIZE));
	block->kind = another ? BLOCK_NEXT_TRACE : BLOCK_END;
	block->lost_sync = !another && !is_all_zero(next_header);
	*position += BLOCK_HEADER_SIZE;
}

static void frame_junk(struct piece piece, size_t *position, struct block *block)
{
	const uint8_t *from = piece.bytes + *position, *end = piece.bytes + piece.size;
	const uint8_t *next = find_event_block(from, end);
	size_t unsearched = piece.last ? 0 : MIN_OF((size_t)(end - from), (size_t)EVENT_BLOCK_PREFIX_SIZE);
	size_t skipped = (size_t)((next ? next : end - unsearched) - from);
	block->kind = next || skipped ? BLOCK_JUNK : BLOCK_NONE;
	block->lost_sync = !next;
	*position += skipped;
}

void nettrace6_next_block(struct piece piece, bool lost_sync, size_t *position, struct block *ret)
{
	*ret = (struct block){.offset = piece.offset + *position};
	struct cursor c = cursor_at(cursor_over(piece.bytes, piece.size), *position);
	if (!cursor_left(&c))
		return;
	if (lost_sync) {
		frame_junk(piece, position, ret);
		return;
	}
	size_t size;
	uint32_t number = read_block_header(&c, &size);
	bool cut = c.overrun || size > cursor_left(&c);
	if (cut && !piece.last)
		return;
	if (c.overrun) {
		ret->kind = BLOCK_JUNK;
		ret->state = BLOCK_CUT;
		*position = piece.size;
		return;
	}
	enum block_kind kind = number < COUNT_OF(kinds) ? kinds[number] : BLOCK_IGNORED;
	if (kind == BLOCK_END && !size) {
		frame_end(piece, c, position, ret);
		return;
	}
	struct cursor body = cursor_split(&c, MIN_OF(size, cursor_left(&c)));
	// A later version may add kinds of block, but one that has an event block inside it is damage.
	bool doubtful = cut || number >= COUNT_OF(kinds) || kind == BLOCK_END;
	const uint8_t *inner = doubtful ? find_event_block(piece.bytes + *position + 1, body.end) : NULL;
	if (inner || kind == BLOCK_JUNK || kind == BLOCK_END) {
		ret->kind = BLOCK_JUNK;
		ret->lost_sync = true;
		++*position;
		return;
	}
	*ret = (struct block){
		.kind = kind, .state = cut ? BLOCK_CUT : BLOCK_WHOLE, .body = body, .offset = ret->offset};
	*position = piece.size - cursor_left(&c);
}
