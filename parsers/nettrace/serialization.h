// FastSerialization, the framing of netperf and of nettrace 4 and 5 (NetTraceFormat_v5.md, "Objects").
#pragma once

#include "base/cursor.h"
#include "parsers/records.h"

#define NETTRACE_MAGIC "Nettrace"
#define SERIALIZATION_MAGIC "\x14\0\0\0!FastSerialization.1"

enum serialization_tag {
	TAG_NULL = 1,
	TAG_BEGIN_PRIVATE_OBJECT = 5,
	TAG_END_OBJECT = 6,
};

struct object_type {
	uint32_t version, min_reader_version;
	const uint8_t *name;
	size_t name_length;
};

// Reads up to an object's payload. When false, `overrun` tells bytes that ran out from bytes that are wrong.
bool object_begin(struct cursor *c, struct object_type *ret);
bool object_type_is(const struct object_type *type, const char *name);

// The start of a Trace object: a SYSTEMTIME, the same moment in ticks, and the ticks per second.
void trace_clock_decode(struct cursor *c, struct trace_facts *facts);
