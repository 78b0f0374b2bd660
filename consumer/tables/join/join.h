// The stage between a container and the tables. It puts records in time order, joins each map to its body, and
// works out lifetimes. Opening a file and streaming both go through it.
#pragma once

#include <ilmap/stream.h>

#include "consumer/tables/tap.h"

struct join;

struct join_options {
	uint32_t pid;	       // As in struct ilmap_open_options.
	struct event_tap *tap; // May be NULL.
	bool prompt;	       // All up to a watermark is applied before the push returns.
			       // As in struct ilmap_stream_options.
	void (*changed)(void *context, enum ilmap_change change, const struct ilmap_version *version);
	void *context;
};

// Fills `map`, which must outlive it.
struct ilmap_error *join_create(struct ilmap *map, struct join_options options, struct join **ret);
// Accepts NULL.
void join_destroy(struct join *join);
DEFINE_GUARD(struct join, join_destroy)

struct record_sink *join_sink(struct join *join);

// Makes the map fit to be read before the input has ended.
void join_publish(struct join *join);
// Whether enough has gathered to repay the work of forgetting.
bool join_should_forget(const struct join *join);
// Frees what has been dead for `age_ns`, and moves all else.
struct ilmap_error *join_forget(struct join *join, int64_t age_ns);
// Applies what is still held back, and finishes the map. Only join_destroy may follow.
struct ilmap_error *join_finish(struct join *join);
