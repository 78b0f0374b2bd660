// What the worker writes to its pipe: messages of one fixed header and a payload. The worker handles untrusted
// input and may die at any byte, so its output is untrusted too.
#pragma once

#include "base/cursor.h"
#include "base/writer.h"
#include "parsers/records.h"

enum wire_kind {
	WIRE_EVENT,	 // The payload is EventPipe's. An event that ilmap has no use for is PROVIDER_OTHER.
	WIRE_OPENED,	 // The metadata is sound, or the relay has the session.
	WIRE_PACKET_END, // Stored traces only. Every event of one more packet has been sent.
	WIRE_CLOCK,	 // Live only, before any other time. Payload: u64 ticks per second, i64 UTC of `ticks`.
	WIRE_LOSS,	 // Live only. Payload: u64 ticks at the end, u64 count or 0.
	WIRE_PID_BUFFERS, // Live only. The session has buffers for each process.
	// The last message, unless the worker dies. The payload of the failures is text.
	WIRE_DONE,
	WIRE_CANNOT_OPEN,
	WIRE_CANNOT_READ,
	WIRE_KIND_COUNT,
};

struct wire_message {
	uint64_t ticks;
	uint64_t thread;
	uint32_t pid;
	uint16_t id;
	uint8_t kind, provider;
	uint8_t pointer_size; // 0 is unknown.
	struct cursor payload;
};

// Writes the header. The payload follows, and then wire_end with the result of this call.
size_t wire_begin(struct writer *out, const struct wire_message *message);
void wire_end(struct writer *out, size_t begun);

// False, without moving the cursor, unless a whole and sound message is next.
bool wire_next(struct cursor *c, struct wire_message *ret);
