#include "parsers/clr/sampled.h"

enum {
	SAMPLE_TYPE_EXTERNAL = 1,
	// The runtime picks each allocated byte with a chance of one in this many.
	MEAN_SAMPLING_DISTANCE = 100 * 1024,
};

bool thread_sample_is_external(struct cursor payload)
{
	return cursor_u32(&payload) == SAMPLE_TYPE_EXTERNAL;
}

struct allocation allocation_tick_decode(struct cursor payload, unsigned pointer_size)
{
	uint32_t narrow_amount = cursor_u32(&payload);
	cursor_u32(&payload); // AllocationKind
	cursor_u16(&payload); // ClrInstanceID
	uint64_t amount = cursor_u64(&payload);
	cursor_pointer(&payload, pointer_size); // TypeID
	return (struct allocation){.type = cursor_utf16(&payload), .bytes = amount ? amount : narrow_amount};
}

struct allocation allocation_sampled_decode(struct cursor payload, unsigned pointer_size)
{
	cursor_u32(&payload);			// AllocationKind
	cursor_u16(&payload);			// ClrInstanceID
	cursor_pointer(&payload, pointer_size); // TypeID
	struct allocation allocation = {.type = cursor_utf16(&payload)};
	cursor_pointer(&payload, pointer_size); // Address
	uint64_t size = cursor_u64(&payload), picked_offset = cursor_u64(&payload);
	// An unbiased estimate: the bytes expected before the picked one, and the object's from it on.
	if (!payload.overrun && picked_offset <= size)
		allocation.bytes = MEAN_SAMPLING_DISTANCE - 1 + (size - picked_offset);
	return allocation;
}

struct utf16 exception_type_decode(struct cursor payload)
{
	return cursor_utf16(&payload);
}

uint64_t contention_duration_decode(struct cursor payload)
{
	cursor_u8(&payload);  // ContentionFlags
	cursor_u16(&payload); // ClrInstanceID
	uint64_t bits = cursor_u64(&payload);
	double duration;
	memcpy(&duration, &bits, sizeof(duration));
	return duration > 0 && duration < (double)INT64_MAX ? (uint64_t)duration : 0;
}
