// The integers and arrays of the runtime's "native format", of which ReadyToRun sections are made.
#pragma once

#include "parsers/image/view.h"

enum {
	NATIVE_MAX_INTEGER_SIZE = 5,
	NATIVE_BLOCK_ELEMENTS = 16,
};

// The low one-bits of the first byte count the bytes that follow it. `*bits` is set to the value's width.
static inline uint32_t native_integer(struct cursor *c, unsigned *bits)
{
	uint32_t value = cursor_u8(c);
	unsigned more = (unsigned)__builtin_ctz(~value);
	*bits = MIN_OF(7 * (more + 1), 32);
	if (more >= NATIVE_MAX_INTEGER_SIZE - 1) {
		if (more >= NATIVE_MAX_INTEGER_SIZE)
			cursor_fail(c);
		return cursor_u32(c);
	}
	for (unsigned shift = 8; shift <= 8 * more && shift < 32; shift += 8)
		value |= (uint32_t)cursor_u8(c) << shift;
	return value >> (more + 1);
}

static inline uint32_t native_unsigned(struct cursor *c)
{
	unsigned bits;
	return native_integer(c, &bits);
}

static inline int64_t native_signed(struct cursor *c)
{
	unsigned bits;
	int64_t value = native_integer(c, &bits), sign = INT64_C(1) << (bits - 1);
	return (value ^ sign) - sign;
}

// The offsets in arrays and hash tables are 1 << `width_code` bytes wide.
static inline uint32_t native_offset(struct cursor *c, unsigned width_code)
{
	if (width_code > 2)
		cursor_fail(c);
	return width_code == 0 ? cursor_u8(c) : width_code == 1 ? cursor_u16(c) : cursor_u32(c);
}

// A sparse array: a table with an offset for each block of 16 elements, and for each block a binary tree.
struct native_array {
	struct view bytes; // From the array's header to the end of its section.
	uint32_t count;
	uint32_t table;
	unsigned width_code;
};

enum native_node_flags {
	NATIVE_NODE_LEFT = 1,  // The left child follows the node.
	NATIVE_NODE_RIGHT = 2, // The rest of the node is the distance to the right child.
	NATIVE_NODE_SHIFT = 2, // With neither flag, the rest is the index of the one element, which follows.
};

static inline bool native_array_open(struct view bytes, struct native_array *ret)
{
	struct cursor c = view_read_up_to(bytes, 0, NATIVE_MAX_INTEGER_SIZE);
	uint32_t header = native_unsigned(&c);
	if (c.overrun)
		return false;
	*ret = (struct native_array){.bytes = bytes,
				     .count = header >> 2,
				     .table = (uint32_t)(c.pos - bytes.bytes),
				     .width_code = header & 3};
	uint64_t blocks = (ret->count + NATIVE_BLOCK_ELEMENTS - 1) / NATIVE_BLOCK_ELEMENTS;
	return blocks << ret->width_code <= bytes.size - ret->table;
}

// The offset of the tree that has an index; past the array's end if that cannot be read.
static inline uint64_t native_array_block(const struct native_array *array, uint32_t index)
{
	uint64_t slot = array->table + ((uint64_t)(index / NATIVE_BLOCK_ELEMENTS) << array->width_code);
	struct cursor c = view_read_up_to(array->bytes, slot, sizeof(uint32_t));
	uint64_t offset = native_offset(&c, array->width_code);
	return c.overrun ? array->bytes.size : array->table + offset;
}
