// A resolved profile: distinct stacks of distinct frames, with their totals. Every format is written from it.
#pragma once

#include "base/writer.h"
#include "consumer/profile/samples.h"

enum frame_kind {
	FRAME_METHOD,
	FRAME_UNKNOWN, // An address in no known method, or the lack of a stack.
	FRAME_NATIVE,  // A run of such addresses in a stack from the kernel.
	FRAME_ROOT,    // A process, or the mark of a cut stack.
	// These end a stack, and describe the sample instead of a place.
	FRAME_EXTERNAL,
	FRAME_TYPE,
};

// Texts are numbers among `texts`, in which 0 is empty.
struct frame {
	uint64_t address; // Of an unknown frame, or 0.
	uint32_t name, file;
	uint32_t line;	    // 0 is unknown.
	uint32_t il_offset; // Or ILMAP_NONE.
	uint32_t kind;
	uint32_t inlined; // Into the frame before it.
};

struct totals {
	uint64_t count, amount;
};

// Samples that follow each other on one thread and have the same stack.
struct run {
	uint32_t stack;
	uint64_t weight;
};

struct timeline {
	struct run *items;
	size_t count, capacity;
};

struct report {
	const struct ilmap_profile *profile;
	struct ilmap_profile_write_options options;
	bool by_amount;
	bool tells_external; // False where the runtime calls every sample external.
	struct arena arena;
	struct interner texts;
	struct interner frames;
	struct interner stacks;			  // Frames, outermost first. Never empty.
	ARRAY(const struct ilmap_line *) sources; // By frame; NULL without a line.
	ARRAY(struct totals) totals;		  // By stack.
	struct timeline *timelines;		  // By thread, if the format needs them.
	struct totals all;
	int64_t first_ns, last_ns;
};

// Fills a report whose profile, options and `by_amount` are set.
struct ilmap_error *report_resolve(struct report *report);

struct stack {
	const uint32_t *frames;
	size_t depth;
};

static inline struct stack report_stack(const struct report *report, uint32_t id)
{
	return (struct stack){interned_at(&report->stacks, id),
			      interned_size(&report->stacks, id) / sizeof(uint32_t)};
}

static inline const struct frame *report_frame(const struct report *report, uint32_t id)
{
	return interned_at(&report->frames, id);
}

static inline const char *report_text(const struct report *report, uint32_t id)
{
	return interned_at(&report->texts, id);
}

// Totals stop at the largest number that every format holds.
static inline uint64_t weight_sum(uint64_t a, uint64_t b)
{
	return b > INT64_MAX || a + b > INT64_MAX ? INT64_MAX : a + b;
}

static inline uint64_t report_weight(const struct report *report, struct totals totals)
{
	return report->by_amount ? totals.amount : totals.count;
}

// Takes the frame that describes the sample off the stack, and gives it, or NULL.
const struct frame *stack_take_label(const struct report *report, struct stack *stack);
bool stack_is_external(const struct report *report, struct stack stack);

// "Cart.cs:31", "IL_001a", both, an address, or nothing.
void write_frame_place(struct writer *w, const struct report *report, const struct frame *frame);
// The name, and the place in parentheses. NULL means no memory.
const char *frame_label(struct arena *arena, const struct report *report, uint32_t frame);
// Text from the trace, with whatever would break a line or drive a terminal as escapes.
void write_escaped(struct writer *w, const char *text);
// Flushes a writer that has gathered enough.
struct ilmap_error *writer_drain(struct writer *w, int fd);

struct event_words {
	const char *counted; // What one sample is, in the plural.
	const char *amount_name, *amount_unit;
	const char *how_to_record;
};

const struct event_words *report_words(const struct report *report);
// What the weights are, in a sentence.
const char *report_caveat(const struct report *report);

struct ilmap_error *write_top(const struct report *report, int fd);
struct ilmap_error *write_folded(const struct report *report, int fd);
struct ilmap_error *write_pprof(const struct report *report, int fd);
struct ilmap_error *write_speedscope(const struct report *report, int fd);
struct ilmap_error *write_flamegraph(const struct report *report, int fd);
