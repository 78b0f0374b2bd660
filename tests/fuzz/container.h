// Runs an input format over memory into a sink that wants every event and stack, and reads all that it is
// given.
#pragma once

#include "base/hash.h"
#include "consumer/input/format.h"
#include "consumer/input/origins.h"
#include "tests/fuzz/target.h"

static volatile uint64_t checksum;

static struct ilmap_error *check_records(struct record_sink *sink, const struct record *records, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (records[i].kind != RECORD_EVENT)
			continue;
		if (!event_filter_has(&sink->wanted, records[i].provider, records[i].id))
			abort();
		checksum ^= hash_bytes(records[i].payload, records[i].size);
	}
	return NULL;
}

static struct ilmap_error *check_stack(UNUSED struct record_sink *sink, const uint64_t *frames, size_t count,
				       uint32_t *ret)
{
	checksum ^= hash_bytes(frames, count * sizeof(*frames));
	*ret = 1;
	return NULL;
}

static struct ilmap_error *ignore_warning(UNUSED struct record_sink *sink, UNUSED const char *code,
					  UNUSED const char *format, ...)
{
	return NULL;
}

// The input's size chooses between a file and a pipe, and whether stacks are wanted.
static inline void fuzz_container(const struct input_format *format, const uint8_t *data, size_t size)
{
	bool as_pipe = size & 1, with_stacks = !(size & 2);
	struct record_sink sink = {.push = check_records,
				   .intern_stack = with_stacks ? check_stack : NULL,
				   .warn = ignore_warning};
	sink.stacks_wanted = &sink.wanted;
	for (size_t provider = PROVIDER_RUNTIME; provider < PROVIDER_COUNT; provider++) {
		// ETW's stack events are the container's own business.
		for (size_t id = 0; id < EVENT_ID_LIMIT; id++)
			sink.wanted.wanted[provider][id] = id != 82;
	}
	struct reading reading = {.options.threads = 1, .sink = &sink};
	struct memory_source memory;
	CLEANUP(error_destroyp) struct ilmap_error *err = memory_source_init(&memory, &reading, data, size);
	if (err || !format->recognise(memory.source.head, memory.source.head_size))
		return;
	if (as_pipe)
		memory.source.read_at = NULL;
	void *state = NULL;
	err = format->read_part(&reading, &state, &memory.source);
	if (!err && format->finish)
		error_destroy(format->finish(&reading, state));
	if (state && format->destroy)
		format->destroy(state);
}
