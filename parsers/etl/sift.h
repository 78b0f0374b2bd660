// Turns one buffer into a run: its few events that matter, in time order. Buffers stand alone, so this can be
// done on any thread.
#pragma once

#include "base/array.h"
#include "parsers/etl/logfile.h"
#include "parsers/records.h"

enum etl_event_kind {
	ETL_EVENT_CLR,
	ETL_EVENT_PROCESS,
	ETL_EVENT_CPU_CONFIGURATION,
	// The rest are kept only when stacks or samples are wanted.
	ETL_EVENT_CLR_UNWANTED, // Without its payload. A stack that follows is this event's.
	ETL_EVENT_CLR_STACK,	// The payload is the frames of the thread's previous CLR event.
	ETL_EVENT_KERNEL,
};

struct etl_event {
	uint64_t ticks;
	const uint8_t *payload;
	uint32_t pid, thread; // Of CLR events only: a kernel record's header may name nobody, or another.
	uint16_t size;
	uint16_t id; // For kernel events, enum etl_hook.
	uint8_t kind, provider, version, pointer_size;
};

// One allocation, payloads included.
struct etl_run {
	uint64_t records;      // All that the buffer holds.
	uint64_t latest_ticks; // Of those; 0 without any.
	bool damaged;	       // The rest of the buffer could not be read.
	size_t size;	       // Of the allocation.
	size_t count;
	struct etl_event events[];
};

// Room that one thread reuses. It starts zeroed.
struct etl_scratch {
	struct bytes expanded;
	ARRAY(struct etl_event) events;
};

// `bytes` are the whole buffer. NULL means no memory.
struct etl_run *etl_sift(const struct etl_buffer *buffer, const uint8_t *bytes, const struct record_sink *sink,
			 struct etl_scratch *scratch);
// Points the events of a byte-for-byte copy at its own payloads.
void etl_run_relocate(struct etl_run *run);
void etl_scratch_deinit(struct etl_scratch *scratch);

bool etl_needs_stack_join(const struct record_sink *sink);
