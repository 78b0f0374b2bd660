// The samples of one event, gathered while the tables are built and not yet resolved.
#pragma once

#include <ilmap/profile.h>

#include "base/cursor.h"
#include "base/writer.h"
#include "consumer/profile/interner.h"
#include "consumer/tables/tap.h"

enum origin {
	ORIGIN_MANAGED_SAMPLE,
	ORIGIN_EXTERNAL_SAMPLE,
	ORIGIN_KERNEL_SAMPLE,
	ORIGIN_EVENT,
	ORIGIN_RANDOM_ALLOCATION, // Counts the same bytes as the ticks do, and better.
	ORIGIN_COUNT,
};

// All that samples can have in common.
struct site {
	const struct ilmap_process *process;
	uint32_t stack : 28; // 0 is none, and the rest count from 1.
	uint32_t origin : 4;
	uint32_t type; // Among `types`; empty for events that have none.
};

struct thread {
	uint64_t id;
	uint64_t pid;
	uint64_t process; // Its address, which tells the lifetimes of a pid apart.
};

struct sample {
	int64_t time;
	uint32_t site, thread;
	uint64_t amount;
};

struct open_wait {
	size_t sample; // Counted from 1; 0 while the thread is not waiting.
	int64_t since;
};

struct ilmap_profile {
	struct event_tap tap;
	struct ilmap *map;
	enum ilmap_profile_event event;
	int64_t from_ns, to_ns;
	uint32_t pid;

	struct interner stacks; // Addresses, innermost first.
	struct interner types;	// UTF-16.
	struct interner sites, threads;
	// Each sample as three varints: the time since the last, the site and the thread.
	struct writer log;
	int64_t last_time;
	ARRAY(uint64_t) amounts;       // One per sample, for events that have them.
	ARRAY(struct open_wait) waits; // By thread.
	uint64_t by_origin[ORIGIN_COUNT];
	uint64_t out_of_range;
};

// Gives the samples in time order. It starts zeroed, but for a cursor over the log.
struct sample_reader {
	struct cursor log;
	size_t index;
	struct sample sample;
};

static inline bool sample_next(const struct ilmap_profile *profile, struct sample_reader *reader)
{
	if (!cursor_left(&reader->log))
		return false;
	struct sample *sample = &reader->sample;
	sample->time = (int64_t)((uint64_t)sample->time + cursor_varint(&reader->log));
	sample->site = (uint32_t)cursor_varint(&reader->log);
	sample->thread = (uint32_t)cursor_varint(&reader->log);
	sample->amount = profile->amounts.count ? profile->amounts.items[reader->index] : 0;
	reader->index++;
	return true;
}
