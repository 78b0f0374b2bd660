// What every container yields, whatever its format: events, losses and watermarks, plus facts about the trace.
//
// Records may come in any order between watermarks. The sink sorts them by time and keeps the order of those
// with equal times, so a thread's own events must not go back in time.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

// The largest block, buffer or event of any container.
#define RECORD_BLOCK_LIMIT (64 * MIB)

#define RECORD_NO_PID UINT32_MAX    // Events: the trace does not say. Losses: any process.
#define RECORD_NO_THREAD UINT64_MAX // Events: the trace does not say. Losses: any thread.
#define RECORD_END_OF_TIME INT64_MAX
#define RECORD_STACK_MASK ((UINT32_C(1) << 28) - 1) // The bits of a stack id.

enum provider {
	PROVIDER_OTHER,
	PROVIDER_RUNTIME,   // Microsoft-Windows-DotNETRuntime
	PROVIDER_RUNDOWN,   // Microsoft-Windows-DotNETRuntimeRundown
	PROVIDER_PRIVATE,   // Microsoft-Windows-DotNETRuntimePrivate
	PROVIDER_SAMPLER,   // Microsoft-DotNETCore-SampleProfiler
	PROVIDER_EVENTPIPE, // Microsoft-DotNETCore-EventPipe
	PROVIDER_SYSTEM,    // What the operating system tells, in the layouts of parsers/system.h.
	PROVIDER_COUNT,
};

enum record_kind {
	RECORD_EVENT,
	// `count` events (0: an unknown number) of `pid` and `thread` are missing between `time` and `until`.
	// Like an event, it must come before any watermark later than its `time`.
	RECORD_LOSS,
	// The same, where the range is only the whole recording because the trace does not say when.
	RECORD_UNPLACED_LOSS,
	// Like RECORD_LOSS, where all that one CPU wrote in the range is missing. What is there comes from
	// others.
	RECORD_CPU_LOSS,
	// No record that follows is earlier than `time`. The end of the input needs none.
	RECORD_WATERMARK,
};

struct record {
	int64_t time; // Nanoseconds from the trace's start.
	uint64_t thread;
	uint32_t pid;
	uint8_t kind;
	uint8_t provider;
	uint16_t id;
	union {
		// There is no version: traces mislabel it and new ones only append, so the length decides.
		struct {
			const uint8_t *payload;
			uint32_t size;
			uint32_t stack : 28; // From intern_stack; 0 is none.
			uint32_t pointer_size : 4;
			uint64_t prepared; // The sink's own; 0 until its `prepare` has seen this payload.
		};
		struct {
			int64_t until;
			uint64_t count;
		};
	};
};

enum {
	EVENT_ID_LIMIT = 320
};

struct event_filter {
	bool wanted[PROVIDER_COUNT][EVENT_ID_LIMIT];
};

static inline bool event_filter_has(const struct event_filter *filter, enum provider provider, uint32_t id)
{
	return id < EVENT_ID_LIMIT && filter->wanted[provider][id];
}

// A container sets what it knows, by the end of the input at the latest. Strings are literals.
struct trace_facts {
	const char *format; // "nettrace", "netperf", "etl" or "ctf".
	uint32_t format_version;
	const char *os, *arch; // As in struct ilmap_process, for processes whose events do not say.
	// A process that the trace has even if no event names it. Ignored while `pointer_size` is 0.
	uint32_t pid;
	uint8_t pointer_size;
	bool has_start_utc;
	int64_t start_utc_ns; // Since 1970.
	uint64_t start_ticks,
		ticks_per_second; // The start on the trace's own clock; 0 ticks per second is unknown.
	int64_t end_ns;		  // Of the latest event, wanted or not.
	int64_t sample_interval_ns;
	uint64_t events; // Wanted or not, but without metadata.
	bool cut;	 // The input ends early. Say where with `warn`.
	bool damaged;	 // Part of the input was skipped. Say where with `warn`, and push a loss.
};

// One thread calls a sink at a time, but `wanted` may be read from any.
struct record_sink {
	struct event_filter wanted;
	const struct event_filter *stacks_wanted; // Set with `intern_stack`. Other events need no stack.
	struct trace_facts facts;
	// Safe on any thread. Does ahead of `push` what it would otherwise do later, one record at a time. May
	// be NULL.
	void (*prepare)(struct record *records, size_t count);
	// Copies what it keeps. Only wanted events may be pushed.
	struct ilmap_error *(*push)(struct record_sink *sink, const struct record *records, size_t count);
	// Frames are innermost first. NULL when stacks are not wanted.
	struct ilmap_error *(*intern_stack)(struct record_sink *sink, const uint64_t *frames, size_t count,
					    uint32_t *ret);
	// `code` is a short literal in snake case. Only the first few messages of a code are kept.
	PRINTF_LIKE(3)
	struct ilmap_error *(*warn)(struct record_sink *sink, const char *code, const char *format, ...);
};

// Nanoseconds from the trace's start, kept within +-2^62 so that sums and differences of times cannot overflow.
static inline int64_t trace_time(const struct trace_facts *facts, uint64_t ticks)
{
	const int64_t second = 1000000000, limit = INT64_MAX / 2;
	__int128 time = (int64_t)(ticks - facts->start_ticks);
	if (facts->ticks_per_second != (uint64_t)second && facts->ticks_per_second)
		time = time * second / facts->ticks_per_second;
	return time > limit ? limit : time < -limit ? -limit : (int64_t)time;
}
