#include "parsers/etl/logfile.h"

#include <uchar.h>

#include "parsers/etl/record.h"
#include "parsers/etl/xpress.h"
#include "parsers/records.h"

// Offsets in WMI_BUFFER_HEADER.
enum {
	AT_SIZE = 0x00,
	AT_FILLED_AGAIN = 0x04,
	AT_SEQUENCE = 0x18,
	AT_CPU = 0x28,
	AT_COMPRESSION = 0x2c,
	AT_FILLED = 0x30,
	AT_FLAGS = 0x34,
	AT_TYPE = 0x36,
};

enum {
	BUFFER_TYPE_HEADER = 4,
	COMPRESSION_LZNT1 = 2,
	COMPRESSION_HUFFMAN = 4,
	CLOCK_SYSTEM_TIME = 2,
	CLOCK_CPU_CYCLES = 3,
	FIRST_WINDOWS_FOR_ARM64 = 10,
	TIME_ZONE_SIZE = 176,
	HERTZ_PER_MHZ = 1000000,
	NS_PER_FILETIME = 100,
};

#define FILETIME_OF_1970 UINT64_C(116444736000000000)
// Windows derives the boot time from the wall clock, so it moves when that is adjusted.
#define BOOT_TIME_TOLERANCE (5 * FILETIME_PER_SECOND)
// PerfView starts its rundown session only when the others have stopped and flushed.
#define FOLLOW_UP_TOLERANCE (120 * FILETIME_PER_SECOND)

static bool decode_first_record(const uint8_t *head, size_t size, struct etl_record *ret)
{
	return size >= ETL_BUFFER_HEADER_SIZE + ETL_RECORD_PREFIX_SIZE &&
	       load_u16(head + AT_TYPE) == BUFFER_TYPE_HEADER &&
	       etl_record_header(head + ETL_BUFFER_HEADER_SIZE, size - ETL_BUFFER_HEADER_SIZE, ret) &&
	       ret->layout == ETL_KERNEL && ret->hook == ETL_HOOK_LOGFILE;
}

bool etl_recognise(const uint8_t *head, size_t size)
{
	struct etl_record record;
	return decode_first_record(head, size, &record);
}

static bool mentions_rundown(struct utf16 name)
{
	static const char16_t word[] = u"undown";
	return name.bytes &&
	       memmem(name.bytes, name.length * sizeof(*word), word, sizeof(word) - sizeof(*word));
}

// The fields of TRACE_LOGFILE_HEADER.
static bool decode_session(struct cursor c, struct etl_logfile *ret)
{
	ret->buffer_size = cursor_u32(&c);
	uint8_t windows_major = cursor_u8(&c);
	cursor_take(&c, 3 + sizeof(uint32_t)); // The rest of the version, and the build.
	ret->cpu_count = cursor_u32(&c);
	ret->end_time = cursor_u64(&c);
	cursor_u64(&c); // Timer resolution, maximum file size.
	ret->mode = cursor_u32(&c);
	ret->buffers_written = cursor_u32(&c);
	cursor_u32(&c); // Start buffers.
	uint32_t pointer_size = cursor_u32(&c);
	ret->events_lost = cursor_u32(&c);
	uint64_t cpu_mhz = cursor_u32(&c);
	cursor_take(&c, 2 * (size_t)pointer_size + TIME_ZONE_SIZE);
	ret->boot_time = cursor_u64(&c);
	uint64_t frequency = cursor_u64(&c);
	ret->start_time = cursor_u64(&c);
	uint32_t clock = cursor_u32(&c);
	ret->buffers_lost = cursor_u32(&c);
	ret->ticks_per_second = clock == CLOCK_SYSTEM_TIME  ? FILETIME_PER_SECOND
				: clock == CLOCK_CPU_CYCLES ? cpu_mhz * HERTZ_PER_MHZ
							    : frequency;
	if (c.overrun || (pointer_size != sizeof(uint32_t) && pointer_size != sizeof(uint64_t)))
		return false;
	ret->arch = pointer_size == sizeof(uint64_t) && windows_major < FIRST_WINDOWS_FOR_ARM64 ? "x64" : NULL;
	struct utf16 session_name = cursor_utf16(&c), file_name = cursor_utf16(&c);
	ret->is_rundown = mentions_rundown(session_name) || mentions_rundown(file_name);
	return ret->ticks_per_second != 0;
}

bool etl_logfile_decode(const uint8_t *head, size_t size, struct etl_logfile *ret)
{
	struct etl_record record;
	if (!decode_first_record(head, size, &record))
		return false;
	*ret = (struct etl_logfile){.start_ticks = record.ticks};
	size = MIN_OF(size, (size_t)ETL_BUFFER_HEADER_SIZE + record.size);
	if (!decode_session(cursor_at(cursor_over(head, size), ETL_BUFFER_HEADER_SIZE + record.header_size),
			    ret))
		return false;
	ret->fixed_size = !(ret->mode & ETL_MODE_COMPRESSED) && load_u32(head + AT_SIZE) == ret->buffer_size &&
			  ret->buffer_size >= ETL_BUFFER_HEADER_SIZE;
	uint32_t compression = load_u32(head + AT_COMPRESSION);
	ret->unsupported_compression = compression == COMPRESSION_LZNT1	    ? "LZNT1"
				       : compression == COMPRESSION_HUFFMAN ? "XPRESS Huffman"
									    : NULL;
	return true;
}

bool etl_utc_ns(uint64_t filetime, int64_t *ret)
{
	return filetime >= FILETIME_OF_1970 &&
	       !__builtin_mul_overflow(filetime - FILETIME_OF_1970, NS_PER_FILETIME, ret);
}

static uint64_t excess(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

bool etl_same_recording(const struct etl_logfile *a, const struct etl_logfile *b)
{
	if (a->ticks_per_second != b->ticks_per_second || a->cpu_count != b->cpu_count ||
	    excess(a->boot_time, b->boot_time) + excess(b->boot_time, a->boot_time) > BOOT_TIME_TOLERANCE)
		return false;
	const struct etl_logfile *first = a->start_time <= b->start_time ? a : b, *second = first == a ? b : a;
	bool follows =
		second->is_rundown || (first->mode & second->mode & ETL_MODE_NEW_FILE) || !first->end_time;
	return excess(second->start_time, MAX_OF(first->start_time, first->end_time)) <=
	       (follows ? FOLLOW_UP_TOLERANCE : 0);
}

struct etl_buffer etl_buffer_decode(const uint8_t *header)
{
	uint16_t flags = load_u16(header + AT_FLAGS);
	return (struct etl_buffer){
		.sequence = load_u64(header + AT_SEQUENCE),
		.size = load_u32(header + AT_SIZE),
		.filled = load_u32(header + AT_FILLED),
		.cpu = flags & ETL_BUFFER_WIDE_CPU ? load_u16(header + AT_CPU) : header[AT_CPU],
		.flags = flags,
	};
}

size_t etl_buffer_find(const struct etl_logfile *logfile, const uint8_t *bytes, size_t size)
{
	size_t at = 0;
	for (; at + ETL_BUFFER_HEADER_SIZE <= size; at++) {
		struct etl_buffer buffer = etl_buffer_decode(bytes + at);
		if (buffer.filled == load_u32(bytes + at + AT_FILLED_AGAIN) &&
		    !load_u16(bytes + at + AT_TYPE) &&
		    MIN_OF(buffer.size, buffer.filled) > ETL_BUFFER_HEADER_SIZE &&
		    MAX_OF(buffer.size, buffer.filled) <= logfile->buffer_size)
			break;
	}
	return at;
}

bool etl_buffer_filled_is_sane(const struct etl_buffer *buffer)
{
	return buffer->filled >= ETL_BUFFER_HEADER_SIZE &&
	       buffer->filled <= (buffer->flags & ETL_BUFFER_COMPRESSED ? RECORD_BLOCK_LIMIT : buffer->size);
}

bool etl_buffer_first_ticks(const struct etl_buffer *buffer, const uint8_t *bytes, size_t size, uint64_t *ret)
{
	if (!etl_buffer_filled_is_sane(buffer))
		return false;
	uint8_t expanded[ETL_RECORD_PREFIX_SIZE];
	size_t wanted = MIN_OF(sizeof(expanded), buffer->filled - ETL_BUFFER_HEADER_SIZE);
	const uint8_t *first = bytes + ETL_BUFFER_HEADER_SIZE;
	size = MIN_OF(size, buffer->size) - ETL_BUFFER_HEADER_SIZE;
	if (buffer->flags & ETL_BUFFER_COMPRESSED) {
		if (xpress_expand(first, size, expanded, wanted) == XPRESS_BAD)
			return false;
		first = expanded;
	}
	struct etl_record record;
	if (!etl_record_header(first, wanted, &record) || record.layout == ETL_MESSAGE)
		return false;
	*ret = record.ticks;
	return true;
}
