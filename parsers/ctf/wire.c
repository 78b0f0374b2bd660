#include "parsers/ctf/wire.h"

// Where the header's fields lie.
enum {
	AT_TICKS = 0,
	AT_THREAD = 8,
	AT_PID = 16,
	AT_ID = 20,
	AT_KIND = 22,
	AT_PROVIDER = 23,
	AT_POINTER_SIZE = 24,
	AT_PAYLOAD_SIZE = 25,
	HEADER_SIZE = 29,
};

size_t wire_begin(struct writer *out, const struct wire_message *message)
{
	uint8_t header[HEADER_SIZE] = {
		[AT_KIND] = message->kind,
		[AT_PROVIDER] = message->provider,
		[AT_POINTER_SIZE] = message->pointer_size,
	};
	store_u64(header + AT_TICKS, message->ticks);
	store_u64(header + AT_THREAD, message->thread);
	store_u32(header + AT_PID, message->pid);
	store_u16(header + AT_ID, message->id);
	write_bytes(out, header, sizeof(header));
	return out->bytes.count;
}

void wire_end(struct writer *out, size_t begun)
{
	if (!out->failed)
		store_u32(out->bytes.items + begun - HEADER_SIZE + AT_PAYLOAD_SIZE,
			  (uint32_t)(out->bytes.count - begun));
}

bool wire_next(struct cursor *c, struct wire_message *ret)
{
	struct cursor rest = *c;
	const uint8_t *header = cursor_take(&rest, HEADER_SIZE);
	if (!header)
		return false;
	*ret = (struct wire_message){
		.ticks = load_u64(header + AT_TICKS),
		.thread = load_u64(header + AT_THREAD),
		.pid = load_u32(header + AT_PID),
		.id = load_u16(header + AT_ID),
		.kind = header[AT_KIND],
		.provider = header[AT_PROVIDER],
		.pointer_size = header[AT_POINTER_SIZE],
		.payload = cursor_split(&rest, load_u32(header + AT_PAYLOAD_SIZE)),
	};
	if (rest.overrun || ret->kind >= WIRE_KIND_COUNT || ret->provider >= PROVIDER_SYSTEM ||
	    (ret->pointer_size && ret->pointer_size != sizeof(uint32_t) &&
	     ret->pointer_size != sizeof(uint64_t)))
		return false;
	*c = rest;
	return true;
}
