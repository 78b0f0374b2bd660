// What the files of the join share. Every handler sees its records in time order.
#pragma once

#include <bsd/sys/tree.h>

#include "base/hash.h"
#include "base/sort.h"
#include "consumer/tables/join/join.h"
#include "consumer/tables/join/sorter.h"
#include "consumer/tables/tables.h"
#include "parsers/clr/events.h"

// Events this close together were written back to back: a burst of lost events does not fit between them.
enum {
	BACK_TO_BACK_NS = 1000000
};

// The last owner of a range of addresses. It stays after its version has ended, since a rundown may revive it.
struct body {
	SPLAY_ENTRY(body) links;
	uint64_t start;
	uint64_t last;		       // The last byte; of a precompiled body, its method id.
	struct ilmap_version *version; // NULL while the body is spare.
	struct body *prev, *next;      // Among its module's open bodies, or the spare ones.
	uint32_t name_hash;	       // 0 while only plain events have told of it.
	bool precompiled;
	bool awaits_module; // A rundown has listed it since its module last changed.
};

SPLAY_HEAD(body_tree, body);

struct module_record {
	struct ilmap_module module;
	int64_t seen_ns; // The latest event that showed it to be the one with its id.
	struct body *open_bodies;
	struct module_record *moved; // See forget.c.
};

// Runtime ids are scoped by process and runtime instance.
struct scoped_id {
	uint64_t id;
	uint32_t process, instance;
};

struct module_entry {
	struct scoped_id key;
	struct module_record *record;
	UT_hash_handle hh;
};

// A module event and its assembly's come in either order, so the first waits here for the second.
struct assembly_entry {
	struct scoped_id key;
	struct module_record *module;
	const char *name;
	bool collectible;
	int64_t time;
	UT_hash_handle hh;
};

// A type that BulkType described, or the managed target of an IL stub that is yet to load.
struct name_entry {
	struct scoped_id key;
	const char *name;
	uint64_t module_id;
	UT_hash_handle hh;
};

// The unloads that one thread fired in a row. Only a later event shows whether the process's exit was the
// cause.
struct unload_burst {
	uint64_t thread;
	int64_t first_ns, last_ns;
	bool beyond_dynamic; // It has other unloads than those of dynamic methods.
	ARRAY(struct ilmap_version *) versions;
};

enum {
	MAX_RUNTIMES = 4
};

struct process_record {
	struct ilmap_process process;
	bool listed; // A process is listed once a runtime's event names it.
	bool ended;  // The system said so, or gave its pid to another.
	struct body_tree bodies;
	struct unload_burst burst;
	bool exiting;
	struct {
		uint16_t instance;
		bool start_seen;
	} runtimes[MAX_RUNTIMES];
	size_t runtime_count;
	unsigned core_major; // 0 while unknown.
	uint64_t rundown_thread;
	bool rundown_gap;
};

struct pid_entry {
	uint32_t key;
	struct process_record *record;
	UT_hash_handle hh;
};

// Where a trace names no threads, each method id has a slot of its own.
struct slot_key {
	uint64_t thread_or_method;
	uint32_t pid;
	uint32_t by_method;
};

enum {
	MAX_NESTED_COMPILATIONS = 4
};

// What one thread's earlier events left for its next ones.
struct slot {
	struct slot_key key;
	struct ilmap_version *loaded; // By the latest method event.
	int64_t loaded_ns;
	uint32_t maps_due;     // Above 1 only in a method's slot, where loads of several threads can meet.
	bool crowded;	       // Loads or held maps have met, so order proves nothing.
	struct bytes held_map; // The payload of an end rundown's map, which comes before its method.
	int64_t held_ns;
	struct clr_jitting_started compiling[MAX_NESTED_COMPILATIONS];
	size_t compiling_count;
	int64_t compiling_ns;
	struct bytes rich_chunks;
	uint32_t rich_chunk_count;
	struct ilmap_inline_node *undescribed; // The nodes that still wait for a MethodDetails event.
	size_t undescribed_count;
	UT_hash_handle hh;
};

// Call offsets that are set aside until the runtime's version shows whether they can be trusted.
struct held_calls {
	const struct process_record *process;
	struct ilmap_inline_node *nodes;
	const uint32_t *offsets;
	uint32_t count;
};

enum {
	RECENT_BODIES = 1 << 15
};

struct join {
	struct record_sink sink;
	struct join_options options;
	struct ilmap *map;
	struct sorter sorter;
	int64_t watermark;
	int64_t lost_until;	// The end of the latest loss that has begun.
	int64_t all_lost_until; // The same, of losses that have a time but no thread.
	int64_t unplaced_until; // The same, of losses that have neither.
	uint64_t bad_payloads;

	struct pid_entry *pids, *recent_pid;
	struct module_entry *modules, *recent_module;
	struct assembly_entry *assemblies;
	struct name_entry *types, *stub_targets;
	struct slot *slots, *recent_slots[2];
	struct slab body_slab, version_slab; // An exit and a rundown each go through all of both.
	struct body *spare_bodies;
	struct text_cache *texts;
	ARRAY(struct sort_item) sort_space;
	ARRAY(struct held_calls) held_calls;
	bool has_inlines, module_ids_reused;
	size_t size_after_forgetting;
	struct body *recent_bodies[RECENT_BODIES];
};

// One event, with what is known of it before its payload is read.
struct event {
	const struct record *record;
	struct process_record *process;
	struct cursor payload;
	enum clr_occasion occasion;
	bool verbose;
};

static inline struct module_record *module_record_of(const struct ilmap_module *module)
{
	return CONTAINER_OF(module, struct module_record, module);
}

static inline struct scoped_id scoped_id(const struct process_record *process, uint32_t instance, uint64_t id)
{
	return (struct scoped_id){.id = id, .process = process->process.index, .instance = instance};
}

static inline bool is_rundown(enum clr_occasion occasion)
{
	return occasion == CLR_START_RUNDOWN || occasion == CLR_END_RUNDOWN;
}

static inline bool lost_since(const struct join *join, int64_t time)
{
	return join->lost_until != ILMAP_NO_TIME && join->lost_until >= time;
}

static inline void announce(const struct join *join, enum ilmap_change change,
			    const struct ilmap_version *version)
{
	if (join->options.changed)
		join->options.changed(join->options.context, change, version);
}

// Counts an event that is too short for its kind, and treats it as a gap in its thread.
struct ilmap_error *join_bad_payload(struct join *join, const struct event *event);

// For text that repeats, as types and signatures do: converts it only if it was not seen lately.
const char *join_shared_text(struct join *join, struct utf16 text);
void join_drop_shared_texts(struct join *join);
