// Passes what workers send on to the sink.
#pragma once

#include "parsers/ctf/wire.h"

struct delivery {
	struct record_sink *sink;
	uint8_t pointer_size; // For events that do not say.
	int64_t watermark;
	int64_t latest; // The time of the event delivered last.
	bool saw_method, saw_map, saw_no_pid, saw_pid_buffers;
};

// What a worker's output says of the worker.
struct verdict {
	enum wire_kind last; // WIRE_EVENT if it has not ended, or died.
	struct cursor reason;
	size_t packets;
	uint64_t latest_ticks;
	bool opened;
};

void delivery_init(struct delivery *delivery, struct record_sink *sink);
// Delivers the whole messages, and leaves the cursor after them.
struct ilmap_error *deliver(struct delivery *delivery, struct cursor *output);
struct ilmap_error *deliver_watermark(struct delivery *delivery, int64_t time);
// Says what the trace lacks.
struct ilmap_error *delivery_finish(const struct delivery *delivery);

struct verdict verdict_of(struct cursor output);

// LTTng's buffers belong to CPUs, so a loss can be of any process and thread.
struct ilmap_error *ctf_push_loss(struct record_sink *sink, enum record_kind kind, int64_t from, int64_t until,
				  uint64_t count);
