// From an address at a time to frames. Times must not go back, so an answer is kept until its code is unloaded.
#pragma once

#include "consumer/profile/report.h"

enum {
	RECENT_PLACES = 8192
};

struct place_key {
	uint64_t address;
	const struct ilmap_process *process;
	uint64_t is_return_address;
};

// How many versions ever had an address.
enum owners {
	OWNERS_UNKNOWN,
	OWNERS_NONE,
	OWNERS_ONE,
	OWNERS_SEVERAL,
};

struct place {
	struct place_key key;
	int64_t valid_until; // The first time at which it must be looked up again.
	const struct ilmap_version *version;
	const uint32_t *frames; // Outermost first.
	uint32_t depth;		// 0 for an address in no known method.
	enum owners owners;
	bool uncertain;
	bool matches; // The method filter.
	bool throws;  // Is the runtime's own exception dispatch.
	UT_hash_handle hh;
};

struct places {
	struct report *report;
	struct arena arena;
	struct place *table;
	struct method_name *names;
	struct place *recent[RECENT_PLACES]; // Most addresses recur, and this spares them the table.
};

struct ilmap_error *places_look_up(struct places *places, struct place_key key, int64_t time,
				   struct place **slot);
void places_deinit(struct places *places);

static inline struct ilmap_error *places_find(struct places *places, struct place_key key, int64_t time,
					      const struct place **ret)
{
	const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
	struct place **slot = &places->recent[(key.address * golden_ratio >> 32) % RECENT_PLACES];
	if (UNLIKELY(!*slot || memcmp(&(*slot)->key, &key, sizeof(key)) != 0 || time >= (*slot)->valid_until))
		TRY(places_look_up(places, key, time, slot));
	*ret = *slot;
	return NULL;
}

// Both give false without memory.
bool report_add_frame(struct report *report, struct frame frame, const struct ilmap_line *source,
		      uint32_t *ret);
// A frame that is only a name, which may be NULL for lack of memory.
bool report_add_mark(struct report *report, enum frame_kind kind, const char *name, uint32_t *ret);
