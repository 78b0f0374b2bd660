#include "parsers/etl/xpress.h"

#include "base/cursor.h"

enum {
	CONTROL_BITS = 32,
	MIN_MATCH = 3,
	LENGTH_BITS = 3,
	LENGTH_GOES_ON = 7,
	NIBBLE_GOES_ON = 15,
	BYTE_GOES_ON = 255,
	// Copies of this fixed size, which may overshoot, are far quicker than exact ones.
	STRIDE = 16,
};

// Control bits are kept at the top of a word with a set bit below them, so that counting zeros stops there.
#define NO_CONTROL_BITS (UINT64_C(1) << 63)

struct input {
	struct cursor bytes;
	const uint8_t *shared_nibble; // A byte whose high half belongs to the next long match.
};

static inline size_t read_long_length(struct input *in)
{
	size_t nibble;
	if (in->shared_nibble) {
		nibble = *TAKE(in->shared_nibble) >> 4;
	} else {
		in->shared_nibble = cursor_take(&in->bytes, 1);
		nibble = in->shared_nibble ? *in->shared_nibble & NIBBLE_GOES_ON : 0;
	}
	if (nibble < NIBBLE_GOES_ON)
		return LENGTH_GOES_ON + nibble;
	size_t length = cursor_u8(&in->bytes);
	if (length < BYTE_GOES_ON)
		return LENGTH_GOES_ON + NIBBLE_GOES_ON + length;
	length = cursor_u16(&in->bytes);
	return length ? length : cursor_u32(&in->bytes);
}

static inline void copy_match(uint8_t *out, size_t distance, size_t length, size_t room)
{
	const uint8_t *from = out - distance;
	if (distance >= STRIDE && room - length >= STRIDE) {
		for (size_t i = 0; i < length; i += STRIDE)
			memcpy(out + i, from + i, STRIDE);
	} else {
		for (size_t i = 0; i < length; i++)
			out[i] = from[i];
	}
}

enum xpress_result xpress_expand(const uint8_t *in, size_t in_size, uint8_t *out, size_t out_size)
{
	struct input input = {.bytes = cursor_over(in, in_size)};
	uint8_t *const start = out, *const end = out + out_size;
	uint64_t control = NO_CONTROL_BITS;
	while (out < end) {
		if (control == NO_CONTROL_BITS)
			control = ((uint64_t)cursor_u32(&input.bytes) << 1 | 1) << (CONTROL_BITS - 1);

		size_t room = (size_t)(end - out), literals = MIN_OF((size_t)__builtin_clzll(control), room);
		bool has_slack = room >= CONTROL_BITS && cursor_left(&input.bytes) >= CONTROL_BITS;
		const uint8_t *from = cursor_take(&input.bytes, literals);
		if (UNLIKELY(!from))
			return XPRESS_BAD;
		if (has_slack)
			memcpy(out, from, CONTROL_BITS);
		else
			memcpy(out, from, literals);
		out += literals;
		room -= literals;
		control <<= literals;
		if (control == NO_CONTROL_BITS || !room)
			continue;

		control <<= 1;
		size_t match = cursor_u16(&input.bytes);
		size_t distance = (match >> LENGTH_BITS) + 1, length = match & LENGTH_GOES_ON;
		length = MIN_MATCH + (length < LENGTH_GOES_ON ? length : read_long_length(&input));
		if (UNLIKELY(input.bytes.overrun || distance > (size_t)(out - start)))
			return XPRESS_BAD;
		copy_match(out, distance, MIN_OF(length, room), room);
		if (UNLIKELY(length > room))
			return XPRESS_MORE;
		out += length;
	}
	return XPRESS_DONE;
}
