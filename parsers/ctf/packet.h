// The fixed fields that start each packet of an LTTng stream file. They tell where the packet ends, when it was
// written and what was lost before it, without decoding any event.
#pragma once

#include "base/cursor.h"

enum {
	CTF_UUID_SIZE = 16,
	CTF_PACKET_HEADER_LIMIT = 84,
	CTF_PACKET_ALIGNMENT = 4096, // LTTng pads packets to whole pages.
};

struct ctf_layout {
	bool has_instance, has_sequence; // Both from LTTng 2.8 on.
	uint8_t long_size;
};

struct ctf_packet {
	uint64_t instance; // With `channel`, the stream: one for each CPU.
	uint64_t sequence; // Counts the stream's packets; without one, `begin`.
	uint64_t begin, end;
	uint64_t content_size, size; // In bytes, with the header; `size` also has the padding.
	uint64_t discarded;	     // Events of the stream so far.
	uint32_t channel;
	uint8_t header_size;
};

enum ctf_packet_status {
	CTF_PACKET_OK,
	CTF_PACKET_CUT, // Within the header.
	CTF_PACKET_BAD,
};

bool ctf_is_stream(const uint8_t *head, size_t size);
// The trace that a packet belongs to, or NULL if these bytes start none.
const uint8_t *ctf_stream_uuid(const uint8_t *head, size_t size);

enum ctf_packet_status ctf_packet_parse(struct cursor c, const struct ctf_layout *layout, const uint8_t *uuid,
					struct ctf_packet *ret);
// Changes a whole header to say that the packet has `size` bytes and no padding.
void ctf_packet_resize(uint8_t *header, const struct ctf_layout *layout, uint64_t size);
