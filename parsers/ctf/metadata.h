// The `metadata` file of an LTTng trace (CTF 1.8, section 7). libbabeltrace2 parses its TSDL; this only unwraps
// the text, so that a cut file never gets there, and reads the few values needed to find and order packets.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "parsers/ctf/packet.h"

enum ctf_domain {
	CTF_DOMAIN_USER,
	CTF_DOMAIN_KERNEL,
	CTF_DOMAIN_FOREIGN, // Not written by LTTng.
};

struct ctf_metadata {
	const char *text;
	size_t length;
	enum ctf_domain domain;
	uint8_t uuid[CTF_UUID_SIZE];
	// The rest is set for CTF_DOMAIN_USER only.
	struct ctf_layout layout;
	uint64_t ticks_per_second;
	int64_t clock_offset; // In ticks, from 1970 to the clock's zero.
	const char *session;  // Name, host and creation time; NULL before LTTng 2.11.
	const char *arch;     // Or NULL.
};

bool ctf_is_metadata(const uint8_t *head, size_t size);
// Strings are in the arena.
struct ilmap_error *ctf_metadata_parse(struct cursor file, struct arena *arena, struct ctf_metadata *ret);
