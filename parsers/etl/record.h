// The headers of the records in a buffer. Inline, since most records are only stepped over.
#pragma once

#include "base/cursor.h"

enum {
	ETL_RECORD_ALIGNMENT = 8,
	// Every header has its size, kind and time within so many bytes.
	ETL_RECORD_PREFIX_SIZE = 24,
};

enum etl_layout {
	ETL_UNKNOWN,
	ETL_KERNEL,   // System, compact and perfinfo headers. One event may come under any of them.
	ETL_MANIFEST, // EVENT_HEADER, which every CLR event has.
	ETL_CLASSIC,
	ETL_MESSAGE, // WPP. It has no time in a fixed place.
};

// A kernel event's group and opcode.
enum etl_hook {
	ETL_HOOK_LOGFILE = 0x0000,
	ETL_HOOK_PROCESS_START = 0x0301,
	ETL_HOOK_PROCESS_STOP = 0x0302,
	ETL_HOOK_PROCESS_ALIVE_AT_START = 0x0303,
	ETL_HOOK_PROCESS_ALIVE_AT_END = 0x0304,
	ETL_HOOK_THREAD_START = 0x0501,
	ETL_HOOK_THREAD_STOP = 0x0502,
	ETL_HOOK_THREAD_ALIVE_AT_START = 0x0503,
	ETL_HOOK_THREAD_ALIVE_AT_END = 0x0504,
	ETL_HOOK_CPU_CONFIGURATION = 0x0b0a,
	ETL_HOOK_SAMPLE = 0x0f2e,
	ETL_HOOK_SAMPLING_BEGINS = 0x0f49,
	ETL_HOOK_STACK = 0x1820,
	ETL_HOOK_KEY_EVICTED = 0x1823,
	ETL_HOOK_KEY_AT_END = 0x1824,
	ETL_HOOK_KERNEL_STACK_BY_KEY = 0x1825,
	ETL_HOOK_USER_STACK_BY_KEY = 0x1826,
};

struct etl_record {
	uint64_t ticks;
	uint16_t size;		// With the header, without the padding.
	uint16_t hook, version; // Of ETL_KERNEL.
	uint8_t layout, header_size;
	uint8_t pointer_size; // Of the writer, which may be a 32-bit process on a 64-bit system.
};

// Reads the prefix alone, so the caller checks that `size` bytes exist. False if this is no record.
static inline bool etl_record_header(const uint8_t *bytes, size_t available, struct etl_record *ret)
{
	enum {
		AT_KIND = 2,
		AT_MARK = 3,
		AT_KERNEL_SIZE = 4,
		AT_HOOK = 6,
		MARK = 0xc0,
		MESSAGE_MARK = 0x90,
	};
	static const struct {
		uint8_t layout, header_size, pointer_size, ticks_at;
	} kinds[UINT8_MAX + 1] = {
		[0x01] = {ETL_KERNEL, 32, 4, 16},   [0x02] = {ETL_KERNEL, 32, 8, 16},
		[0x03] = {ETL_KERNEL, 24, 4, 16},   [0x04] = {ETL_KERNEL, 24, 8, 16},
		[0x10] = {ETL_KERNEL, 16, 4, 8},    [0x11] = {ETL_KERNEL, 16, 8, 8},
		[0x12] = {ETL_MANIFEST, 80, 4, 16}, [0x13] = {ETL_MANIFEST, 80, 8, 16},
		[0x0a] = {ETL_CLASSIC, 48, 4, 16},  [0x14] = {ETL_CLASSIC, 48, 8, 16},
		[0x0b] = {ETL_CLASSIC, 72, 4, 16},  [0x15] = {ETL_CLASSIC, 72, 8, 16},
	};
	if (UNLIKELY(available < ETL_RECORD_ALIGNMENT))
		return false;
	if (UNLIKELY(bytes[AT_MARK] != MARK)) {
		*ret = (struct etl_record){.size = load_u16(bytes), .layout = ETL_MESSAGE};
		return bytes[AT_MARK] == MESSAGE_MARK && ret->size >= ETL_RECORD_ALIGNMENT;
	}
	__auto_type kind = kinds[bytes[AT_KIND]];
	if (UNLIKELY(kind.layout == ETL_UNKNOWN || available < kind.ticks_at + sizeof(uint64_t)))
		return false;
	*ret = (struct etl_record){
		.ticks = load_u64(bytes + kind.ticks_at),
		.size = load_u16(bytes + (kind.layout == ETL_KERNEL ? AT_KERNEL_SIZE : 0)),
		.hook = load_u16(bytes + AT_HOOK),
		.version = load_u16(bytes),
		.layout = kind.layout,
		.header_size = kind.header_size,
		.pointer_size = kind.pointer_size,
	};
	return ret->size >= kind.header_size;
}
