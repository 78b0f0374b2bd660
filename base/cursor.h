// Checked little-endian reads from untrusted bytes. Failure sticks and a failed read gives zero, so a decoder
// reads like its field list and checks `overrun` once, before it uses any value.
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/macros.h"

struct cursor {
	const uint8_t *pos, *end;
	bool overrun;
};

// UTF-16LE code units inside the input: unaligned, and without their terminator.
struct utf16 {
	const uint8_t *bytes;
	size_t length;
};

// Unchecked loads and stores, for bytes that are known to exist.
#define DEFINE_LITTLE_ENDIAN(bits)                                                                             \
	static inline uint##bits##_t load_u##bits(const void *bytes)                                           \
	{                                                                                                      \
		uint##bits##_t value;                                                                          \
		memcpy(&value, bytes, sizeof(value));                                                          \
		return le##bits##toh(value);                                                                   \
	}                                                                                                      \
	static inline void store_u##bits(void *bytes, uint##bits##_t value)                                    \
	{                                                                                                      \
		value = htole##bits(value);                                                                    \
		memcpy(bytes, &value, sizeof(value));                                                          \
	}
DEFINE_LITTLE_ENDIAN(16)
DEFINE_LITTLE_ENDIAN(32)
DEFINE_LITTLE_ENDIAN(64)

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){.pos = bytes, .end = bytes ? (const uint8_t *)bytes + size : NULL};
}

static inline size_t cursor_left(const struct cursor *c)
{
	return (size_t)(c->end - c->pos);
}

static inline void cursor_fail(struct cursor *c)
{
	c->overrun = true;
	c->pos = c->end;
}

// Gives the next `size` bytes, or NULL.
static inline const uint8_t *cursor_take(struct cursor *c, size_t size)
{
	if (UNLIKELY(c->overrun || !c->pos || size > cursor_left(c))) {
		cursor_fail(c);
		return NULL;
	}
	c->pos += size;
	return c->pos - size;
}

// Gives a cursor over the next `size` bytes, which has failed if they do not exist.
static inline struct cursor cursor_split(struct cursor *c, size_t size)
{
	const uint8_t *bytes = cursor_take(c, size);
	return bytes ? cursor_over(bytes, size) : (struct cursor){.overrun = true};
}

// Gives a cursor from `offset` bytes further on to the end, and leaves the original where it is.
static inline struct cursor cursor_at(struct cursor c, size_t offset)
{
	cursor_take(&c, offset);
	return c;
}

static inline uint8_t cursor_u8(struct cursor *c)
{
	const uint8_t *bytes = cursor_take(c, sizeof(uint8_t));
	return bytes ? *bytes : 0;
}

static inline uint16_t cursor_u16(struct cursor *c)
{
	const uint8_t *bytes = cursor_take(c, sizeof(uint16_t));
	return bytes ? load_u16(bytes) : 0;
}

static inline uint32_t cursor_u32(struct cursor *c)
{
	const uint8_t *bytes = cursor_take(c, sizeof(uint32_t));
	return bytes ? load_u32(bytes) : 0;
}

static inline uint64_t cursor_u64(struct cursor *c)
{
	const uint8_t *bytes = cursor_take(c, sizeof(uint64_t));
	return bytes ? load_u64(bytes) : 0;
}

static inline uint64_t cursor_pointer(struct cursor *c, unsigned pointer_size)
{
	return pointer_size == sizeof(uint32_t) ? cursor_u32(c) : cursor_u64(c);
}

// Unsigned LEB128.
static inline uint64_t cursor_varint(struct cursor *c)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64 && c->pos < c->end; shift += 7) {
		uint8_t byte = *c->pos++;
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	cursor_fail(c);
	return 0;
}

// Gives a NUL-terminated 8-bit string in place, or "".
static inline const char *cursor_string(struct cursor *c)
{
	const uint8_t *nul = c->pos < c->end ? memchr(c->pos, 0, cursor_left(c)) : NULL;
	const uint8_t *bytes = cursor_take(c, nul ? (size_t)(nul - c->pos) + 1 : SIZE_MAX);
	return bytes ? (const char *)bytes : "";
}

// Gives the bytes before the first zero unit, or all of them. Most of a method event is such text, so this
// tests eight units at once.
static inline size_t utf16_size(const uint8_t *bytes, size_t limit)
{
	typedef uint16_t units __attribute__((vector_size(16)));
	size_t size = 0;
	for (; size + sizeof(units) <= limit; size += sizeof(units)) {
		units lanes;
		memcpy(&lanes, bytes + size, sizeof(lanes));
		lanes = (units)(lanes == 0);
		uint64_t low = load_u64(&lanes), high = load_u64((const uint8_t *)&lanes + sizeof(low));
		if (low | high)
			return size + (low ? 0 : sizeof(low)) + (size_t)__builtin_ctzll(low ? low : high) / 8;
	}
	while (size + sizeof(uint16_t) <= limit && load_u16(bytes + size))
		size += sizeof(uint16_t);
	return size;
}

// Gives a string that ends in a zero unit.
static inline struct utf16 cursor_utf16(struct cursor *c)
{
	size_t size = utf16_size(c->pos, cursor_left(c));
	const uint8_t *bytes = cursor_take(c, size + sizeof(uint16_t));
	return (struct utf16){.bytes = bytes, .length = bytes ? size / sizeof(uint16_t) : 0};
}
