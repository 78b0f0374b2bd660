// FastSerialization, the framing of netperf and of nettrace 4 and 5 (NetTraceFormat_v5.md, "Objects").
#pragma once

#include "base/cursor.h"
#include "parsers/records.h"

#define NETTRACE_MAGIC "Nettrace"
#define SERIALIZATION_MAGIC "\x14\0\0\0!FastSerialization.1"

enum serialization_tag {
	TAG_NULL = 1,
	TAG_BEGIN_OBJECT = 4, // In netperf.
	TAG_BEGIN_PRIVATE_OBJECT = 5,
	TAG_END_OBJECT = 6,
};

struct object_type {
	uint32_t version, min_reader_version;
	const uint8_t *name;
	size_t name_length;
};

static inline bool bytes_start_with(struct cursor c, const char *text)
{
	const uint8_t *bytes = cursor_take(&c, strlen(text));
	return bytes && memcmp(bytes, text, strlen(text)) == 0;
}

static inline bool tag_begins_object(uint8_t tag)
{
	return tag == TAG_BEGIN_OBJECT || tag == TAG_BEGIN_PRIVATE_OBJECT;
}

// Reads up to an object's payload. When false, `overrun` tells bytes that ran out from bytes that are wrong.
bool object_begin(struct cursor *c, struct object_type *ret);
bool object_type_is(const struct object_type *type, const char *name);

// The start of a Trace object: a SYSTEMTIME, the same moment in ticks, and the ticks per second.
void trace_clock_decode(struct cursor *c, struct trace_facts *facts);
// The whole of one, in netperf 3 and nettrace 4 and 5. If the bytes run out, `overrun` is set and nothing else.
struct ilmap_error *trace_object_decode(struct cursor *c, const char *format, uint32_t version,
					struct trace_facts *facts);
// Gives no error if the cursor has only run out of bytes.
struct ilmap_error *damaged_header(const struct cursor *c, const char *format);
