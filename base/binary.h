// Little-endian binary output, the counterpart of cursor.h.
#pragma once

#include "base/cursor.h"
#include "base/writer.h"

enum {
	MAX_VARINT_SIZE = 10
};

static inline void write_u8(struct writer *w, uint8_t value)
{
	write_bytes(w, &value, sizeof(value));
}

#define DEFINE_BINARY_WRITER(bits)                                                                             \
	static inline void write_u##bits(struct writer *w, uint##bits##_t value)                               \
	{                                                                                                      \
		value = htole##bits(value);                                                                    \
		write_bytes(w, &value, sizeof(value));                                                         \
	}
DEFINE_BINARY_WRITER(16)
DEFINE_BINARY_WRITER(32)
DEFINE_BINARY_WRITER(64)

// Fills in a number that was not known when its place was written.
static inline void patch_u32(struct writer *w, size_t offset, uint32_t value)
{
	if (!w->failed)
		store_u32(w->bytes.items + offset, value);
}

static inline void write_zeros(struct writer *w, size_t size)
{
	char *out = writer_room(w, size);
	if (out)
		writer_advance(w, (char *)memset(out, 0, size) + size);
}

// Unsigned LEB128.
static inline void write_varint(struct writer *w, uint64_t value)
{
	char *out = writer_room(w, MAX_VARINT_SIZE);
	if (!out)
		return;
	for (; value >= 0x80; value >>= 7)
		*out++ = (char)(value | 0x80);
	*out++ = (char)value;
	writer_advance(w, out);
}

// Signed LEB128.
static inline void write_signed_varint(struct writer *w, int64_t value)
{
	for (; value < -0x40 || value >= 0x40; value >>= 7)
		write_u8(w, (uint8_t)(value | 0x80));
	write_u8(w, value & 0x7f);
}
