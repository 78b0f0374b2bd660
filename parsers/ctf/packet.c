#include "parsers/ctf/packet.h"

#include <limits.h>

#define PACKET_MAGIC 0xc1fc1fc1u

bool ctf_is_stream(const uint8_t *head, size_t size)
{
	return size >= sizeof(uint32_t) && load_u32(head) == PACKET_MAGIC;
}

const uint8_t *ctf_stream_uuid(const uint8_t *head, size_t size)
{
	return size >= sizeof(uint32_t) + CTF_UUID_SIZE && ctf_is_stream(head, size) ? head + sizeof(uint32_t)
										     : NULL;
}

// Each field happens to be naturally aligned, so one reading serves every architecture.
enum ctf_packet_status ctf_packet_parse(struct cursor c, const struct ctf_layout *layout, const uint8_t *uuid,
					struct ctf_packet *ret)
{
	const uint8_t *start = c.pos;
	uint32_t magic = cursor_u32(&c);
	const uint8_t *trace = cursor_take(&c, CTF_UUID_SIZE);
	ret->channel = cursor_u32(&c);
	uint64_t instance = layout->has_instance ? cursor_u64(&c) : 0;
	ret->begin = cursor_u64(&c);
	ret->end = cursor_u64(&c);
	uint64_t content_bits = cursor_u64(&c), bits = cursor_u64(&c);
	ret->sequence = layout->has_sequence ? cursor_u64(&c) : ret->begin;
	ret->discarded = cursor_pointer(&c, layout->long_size);
	uint32_t cpu = cursor_u32(&c);
	if (c.overrun)
		return CTF_PACKET_CUT;

	ret->instance = layout->has_instance ? instance : cpu;
	ret->header_size = (uint8_t)(c.pos - start);
	ret->content_size = content_bits / CHAR_BIT;
	ret->size = bits / CHAR_BIT;
	// lttng-crash recovers packets that were never closed, and so have no end time.
	if (!ret->end)
		ret->end = ret->begin;
	bool sound = magic == PACKET_MAGIC && !memcmp(trace, uuid, CTF_UUID_SIZE) && ret->begin <= ret->end &&
		     (content_bits | bits) % CHAR_BIT == 0 && ret->header_size <= ret->content_size &&
		     ret->content_size <= ret->size;
	return sound ? CTF_PACKET_OK : CTF_PACKET_BAD;
}

void ctf_packet_resize(uint8_t *header, const struct ctf_layout *layout, uint64_t size)
{
	size_t words_before = 2 + (size_t)layout->has_instance;
	uint8_t *sizes = header + 2 * sizeof(uint32_t) + CTF_UUID_SIZE + words_before * sizeof(uint64_t);
	store_u64(sizes, size * CHAR_BIT);
	store_u64(sizes + sizeof(uint64_t), size * CHAR_BIT);
}
