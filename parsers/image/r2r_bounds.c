// Decodes the IL bounds in a ReadyToRun image's debug info.
#include "parsers/image/r2r.h"
#include "parsers/image/r2r_native.h"

enum {
	FIRST_MAJOR_WITH_RECORDS = 16,
	IL_BIAS = 3, // Makes the lowest marker 0.
	NIBBLE_BITS = 4,
	NIBBLE_MORE = 0x8,
	NIBBLE_CALL_SITE = 0x10,
	RECORD_FLAG_BITS = 2,
	RECORD_CALL_SITE = 0x1,
	MAX_BLOB_HEADER_SIZE = 12, // Two integers of at most 11 nibbles.
	// Methods can share their bounds. These keep the total in step with the size of the code.
	MAX_BOUNDS_PER_BYTE = 4,
	MAX_BOUNDS_AT_LEAST = 64,
};

// Lowest bit first; `count` is at most 32.
static uint32_t read_bits(struct r2r_bounds *bounds, unsigned count)
{
	unsigned skipped = bounds->bit % 8;
	struct cursor c = cursor_at(bounds->bytes, (size_t)(bounds->bit / 8));
	uint64_t value = 0;
	for (unsigned shift = 0; shift < skipped + count; shift += 8)
		value |= (uint64_t)cursor_u8(&c) << shift;
	bounds->bytes.overrun = c.overrun;
	bounds->bit += count;
	return (uint32_t)(value >> skipped & ((UINT64_C(1) << count) - 1));
}

// Each nibble adds three bits, the most significant first.
static uint32_t read_nibbles(struct r2r_bounds *bounds)
{
	uint32_t value = 0;
	for (unsigned bits = 0; bits < 32 && value >> (32 - 3) == 0; bits += 3) {
		uint32_t nibble = read_bits(bounds, NIBBLE_BITS);
		value = value << 3 | (nibble & ~(uint32_t)NIBBLE_MORE);
		if (!(nibble & NIBBLE_MORE))
			return value;
	}
	bounds->bytes.overrun = true;
	return 0;
}

// Reads the integer at `*offset`, and moves the offset past it.
static bool read_integer(struct view bytes, uint64_t *offset, uint32_t *ret)
{
	struct cursor c = view_read_up_to(bytes, *offset, NATIVE_MAX_INTEGER_SIZE);
	*ret = native_unsigned(&c);
	if (!c.overrun)
		*offset = (uint64_t)(c.pos - bytes.bytes);
	return !c.overrun;
}

static enum r2r_status find_element(struct view bytes, uint32_t index, uint64_t *offset)
{
	struct native_array array;
	if (!native_array_open(bytes, &array))
		return R2R_DAMAGED;
	if (index >= array.count)
		return R2R_ABSENT;
	*offset = native_array_block(&array, index);
	for (uint32_t bit = NATIVE_BLOCK_ELEMENTS / 2, node; bit; bit /= 2) {
		uint64_t start = *offset;
		if (!read_integer(bytes, offset, &node))
			return R2R_DAMAGED;
		if (!(node & (index & bit ? NATIVE_NODE_RIGHT : NATIVE_NODE_LEFT)))
			return node == (index % NATIVE_BLOCK_ELEMENTS) << NATIVE_NODE_SHIFT ? R2R_OK
											    : R2R_ABSENT;
		if (index & bit)
			*offset = start + (node >> NATIVE_NODE_SHIFT);
	}
	return R2R_OK;
}

// An element is followed by its blob, or gives the distance back to an equal one.
static enum r2r_status find_bounds(struct view debug_info, uint32_t function, struct cursor *ret)
{
	uint64_t element, blob;
	uint32_t back;
	enum r2r_status status = debug_info.bytes ? find_element(debug_info, function, &element) : R2R_ABSENT;
	if (status != R2R_OK)
		return status;
	blob = element;
	if (!read_integer(debug_info, &blob, &back) || back > element)
		return R2R_DAMAGED;
	blob = back ? element - back : blob;

	struct r2r_bounds header = {.bytes = view_read_up_to(debug_info, blob, MAX_BLOB_HEADER_SIZE)};
	uint32_t size = read_nibbles(&header);
	read_nibbles(&header); // The size of the variables, which come after the bounds.
	*ret = view_read(debug_info, blob + (header.bit + 7) / 8, size);
	return header.bytes.overrun || ret->overrun ? R2R_DAMAGED : size ? R2R_OK : R2R_ABSENT;
}

enum r2r_status r2r_bounds_open(const struct r2r *image, const struct r2r_method *method,
				struct r2r_bounds *ret)
{
	*ret = (struct r2r_bounds){0};
	enum r2r_status status = find_bounds(image->debug_info, method->function, &ret->bytes);
	if (status != R2R_OK)
		return status;
	ret->count = read_nibbles(ret);
	if (image->major >= FIRST_MAJOR_WITH_RECORDS) {
		uint32_t native_bits = read_nibbles(ret), il_bits = read_nibbles(ret);
		if (native_bits >= 32 || il_bits >= 32)
			return R2R_DAMAGED;
		ret->native_bits = (uint8_t)(native_bits + 1);
		ret->il_bits = (uint8_t)(il_bits + 1);
		ret->bit = ALIGN_UP(ret->bit, 8);
	}
	// No bound takes less than a nibble.
	if (ret->bytes.overrun || ret->count / 2 > cursor_left(&ret->bytes) ||
	    ret->count > MAX_BOUNDS_AT_LEAST + (uint64_t)method->size * MAX_BOUNDS_PER_BYTE)
		return R2R_DAMAGED;
	return ret->count ? R2R_OK : R2R_ABSENT;
}

bool r2r_bounds_next(struct r2r_bounds *bounds, struct r2r_bound *ret)
{
	uint32_t step, il;
	if (bounds->native_bits) {
		ret->is_call_site = read_bits(bounds, RECORD_FLAG_BITS) & RECORD_CALL_SITE;
		step = read_bits(bounds, bounds->native_bits);
		il = read_bits(bounds, bounds->il_bits);
	} else {
		step = read_nibbles(bounds);
		il = read_nibbles(bounds);
		ret->is_call_site = read_nibbles(bounds) & NIBBLE_CALL_SITE;
	}
	if (bounds->bytes.overrun || il > INT32_MAX ||
	    __builtin_add_overflow(bounds->native, step, &bounds->native))
		return false;
	ret->native = bounds->native;
	ret->il = (int32_t)il - IL_BIAS;
	return true;
}
