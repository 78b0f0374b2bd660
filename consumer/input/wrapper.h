// What compressed streams and archives have in common. Damage in a wrapper ends its bytes and is no error, so
// that the trace inside keeps all that came before.
#pragma once

#include "consumer/input/format.h"

struct wrapper_trouble {
	const char *code; // "cut" or "damaged"; NULL while there is none.
	char message[256];
};

// Keeps the first only.
PRINTF_LIKE(3) void wrapper_report(struct wrapper_trouble *trouble, const char *code, const char *format, ...);

// Counts bytes that a wrapper made, and refuses a bomb.
struct ilmap_error *wrapper_count(struct reading *reading, size_t size);

// Gets each source inside a wrapper, with its head read. The source is valid only during the call.
struct visitor {
	struct ilmap_error *(*visit)(struct visitor *visitor, struct source *source);
	void (*note_folder)(struct visitor *visitor, const char *path);
};

struct wrapper {
	bool (*recognise)(const uint8_t *head, size_t size);
	struct ilmap_error *(*unwrap)(struct reading *reading, struct source *source, struct visitor *visitor,
				      struct wrapper_trouble *trouble);
};

extern const struct wrapper compression_wrapper, zip_wrapper, tar_wrapper;
