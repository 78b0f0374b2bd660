#include "parsers/nettrace/serialization.h"

#include <time.h>

enum {
	MAX_TYPE_NAME = 64,
	// Nanoseconds since 1970 fit 63 bits up to 2262.
	FIRST_YEAR = 1970,
	LAST_YEAR = 2261,
};

bool object_begin(struct cursor *c, struct object_type *ret)
{
	uint8_t tag = cursor_u8(c);
	if (!tag_begins_object(tag) || cursor_u8(c) != tag || cursor_u8(c) != TAG_NULL)
		return false;
	ret->version = cursor_u32(c);
	ret->min_reader_version = cursor_u32(c);
	ret->name_length = cursor_u32(c);
	if (ret->name_length > MAX_TYPE_NAME)
		return false;
	ret->name = cursor_take(c, ret->name_length);
	return cursor_u8(c) == TAG_END_OBJECT;
}

bool object_type_is(const struct object_type *type, const char *name)
{
	return type->name_length == strlen(name) && memcmp(type->name, name, type->name_length) == 0;
}

void trace_clock_decode(struct cursor *c, struct trace_facts *facts)
{
	int year = cursor_u16(c);
	struct tm utc = {.tm_year = year - 1900};
	utc.tm_mon = cursor_u16(c) - 1;
	utc.tm_wday = cursor_u16(c);
	utc.tm_mday = cursor_u16(c);
	utc.tm_hour = cursor_u16(c);
	utc.tm_min = cursor_u16(c);
	utc.tm_sec = cursor_u16(c);
	int64_t milliseconds = cursor_u16(c);
	facts->start_ticks = cursor_u64(c);
	facts->ticks_per_second = cursor_u64(c);
	milliseconds += (int64_t)timegm(&utc) * 1000;
	facts->has_start_utc = year >= FIRST_YEAR && utc.tm_year + 1900 <= LAST_YEAR;
	facts->start_utc_ns = facts->has_start_utc ? milliseconds * 1000000 : 0;
}

struct ilmap_error *damaged_header(const struct cursor *c, const char *format)
{
	return c->overrun ? NULL : error_new(ERROR_FORMAT, "the %s header is damaged", format);
}

struct ilmap_error *trace_object_decode(struct cursor *c, const char *format, uint32_t version,
					struct trace_facts *facts)
{
	struct trace_facts header = {.format = format, .format_version = version};
	trace_clock_decode(c, &header);
	uint32_t pointer_size = cursor_u32(c);
	header.pid = cursor_u32(c);
	cursor_u32(c); // The number of processors.
	header.sample_interval_ns = cursor_u32(c);
	if ((pointer_size != sizeof(uint32_t) && pointer_size != sizeof(uint64_t)) ||
	    !header.ticks_per_second || cursor_u8(c) != TAG_END_OBJECT)
		return damaged_header(c, format);
	header.pointer_size = (uint8_t)pointer_size;
	*facts = header;
	return NULL;
}
