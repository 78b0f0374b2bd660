// Payloads of the events whose stacks make a profile. Strings point into the payload. A field that a short
// payload lacks is left zero, since the sample still counts.
#pragma once

#include "base/cursor.h"

enum {
	SAMPLER_THREAD_SAMPLE = 0,
	RUNTIME_ALLOCATION_TICK = 10,
	RUNTIME_EXCEPTION_THROWN = 80,
	RUNTIME_CONTENTION_START = 81,
	RUNTIME_CONTENTION_STOP = 91,
	RUNTIME_ALLOCATION_SAMPLED = 303,
};

// Whether the sampled thread was outside managed code.
bool thread_sample_is_external(struct cursor payload);

struct allocation {
	struct utf16 type;
	uint64_t bytes; // All that the sample stands for.
};

struct allocation allocation_tick_decode(struct cursor payload, unsigned pointer_size);
struct allocation allocation_sampled_decode(struct cursor payload, unsigned pointer_size);
struct utf16 exception_type_decode(struct cursor payload);
// In nanoseconds; 0 before .NET Core 3.0.
uint64_t contention_duration_decode(struct cursor payload);
