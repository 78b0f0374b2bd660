#include "consumer/export/native/faults.h"

#include "parsers/core/fault.h"

enum {
	// The runtime's own frames, from the fault to the abort, take less than a tenth of this.
	MAX_STACK_SCAN = MIB,
};

static bool has_key(const struct sort_item *items, size_t count, uint64_t key)
{
	size_t first = PARTITION_POINT(i, count, items[i].key < key);
	return first < count && items[first].key == key;
}

static struct placement *placement_at(const struct placements *code, uint64_t address)
{
	size_t after = PARTITION_POINT(i, code->count, code->items[i].address <= address);
	return after && address < placement_end(&code->items[after - 1]) ? &code->items[after - 1] : NULL;
}

// A word counts if it points into code and is no return address. One that is no fault does no harm, since a
// debugger has no other reason to ask about the byte before it.
static struct ilmap_error *note_word(struct unwinder *unwinder, const struct placements *code, uint64_t address)
{
	struct placement *placement = placement_at(code, address);
	if (!placement)
		return NULL;
	struct cursor bytes;
	TRY(unwinder_find_bytes(unwinder, placement, &bytes));
	struct cursor before = cursor_split(&bytes, address - placement->address);
	if (before.overrun || unwinder->machine->ends_in_call(before))
		return NULL;
	return ARRAY_PUSH(&unwinder->faults, (struct sort_item){.key = address}) ? NULL : error_no_memory();
}

// Only the runtime's record tells a fault just after a call from the return of that call, and where an
// overflowed stack ended. Older runtimes keep the record elsewhere.
static struct ilmap_error *scan_stack(struct unwinder *unwinder, const struct placements *code,
				      const struct core_segment *segment, struct cursor stack)
{
	while (cursor_left(&stack) >= sizeof(uint64_t)) {
		struct fault fault;
		if (fault_read(stack, &fault)) {
			bool moved =
				fault.stack_pointer < segment->start || fault.stack_pointer >= segment->end;
			struct sort_item item = {.key = fault.instruction,
						 .value = moved ? fault.stack_pointer : 0};
			if (!ARRAY_PUSH(&unwinder->faults, item))
				return error_no_memory();
		}
		TRY(note_word(unwinder, code, cursor_u64(&stack)));
	}
	return NULL;
}

static struct ilmap_error *scan_stacks(struct unwinder *unwinder, const struct placements *code)
{
	const struct core *core = unwinder->core;
	uint64_t scanned = 0;
	ARRAY_FOREACH (thread, &core->threads) {
		const struct core_segment *segment = core_segment_at(core, thread->stack_pointer);
		if (!segment)
			continue;
		uint64_t start = MAX_OF(thread->stack_pointer, scanned);
		scanned = MIN_OF(thread->stack_pointer + MAX_STACK_SCAN, segment->start + segment->bytes.size);
		if (start < scanned)
			TRY(scan_stack(unwinder, code, segment, core_read(core, start, scanned - start)));
	}
	return sort_by_key(unwinder->faults.items, unwinder->faults.count) ? NULL : error_no_memory();
}

// Drops repeats, and the addresses whose previous byte is an instruction at which a thread stands.
static bool drop_unwanted(struct unwinder *unwinder)
{
	CLEANUP(array_deinit) ARRAY(struct sort_item) stops = {0};
	ARRAY_FOREACH (thread, &unwinder->core->threads) {
		if (!ARRAY_PUSH(&stops, (struct sort_item){.key = thread->instruction}))
			return false;
	}
	if (!sort_by_key(stops.items, stops.count))
		return false;
	size_t kept = 0;
	ARRAY_FOREACH (fault, &unwinder->faults) {
		struct sort_item *last = kept ? &unwinder->faults.items[kept - 1] : NULL;
		if (last && last->key == fault->key)
			last->value = MAX_OF(last->value, fault->value);
		else if (!has_key(stops.items, stops.count, fault->key - 1))
			unwinder->faults.items[kept++] = *fault;
	}
	unwinder->faults.count = kept;
	return true;
}

static bool add_lead_ins(const struct unwinder *unwinder, struct placements *code)
{
	CLEANUP(array_deinit) struct placements lead_ins = {0};
	ARRAY_FOREACH (fault, &unwinder->faults) {
		const struct placement *method = placement_at(code, fault->key);
		struct placement *previous = placement_at(code, fault->key - 1);
		if (!method || method->address != fault->key || !fault->key ||
		    (previous && (previous->version || previous->size == 1)))
			continue;
		if (previous)
			previous->size--;
		if (!ARRAY_PUSH(&lead_ins,
				(struct placement){fault->key - 1, 1, method->version, .is_lead_in = true}))
			return false;
	}
	return ARRAY_APPEND(code, lead_ins.items, lead_ins.count) && placements_sort(code);
}

struct ilmap_error *faults_find(struct unwinder *unwinder, struct subject *subject)
{
	TRY(scan_stacks(unwinder, &subject->code));
	return drop_unwanted(unwinder) && add_lead_ins(unwinder, &subject->code) ? NULL : error_no_memory();
}

static bool is_fault(const struct unwinder *unwinder, const struct placement *placement, uint32_t offset)
{
	return offset && has_key(unwinder->faults.items, unwinder->faults.count, placement->address + offset);
}

// The first overflow ends the process, so there is at most one. Gives it if it is in the placement or its
// lead-in.
static const struct sort_item *overflow_in(const struct unwinder *unwinder, const struct placement *placement)
{
	const struct sort_item *faults = unwinder->faults.items;
	size_t count = unwinder->faults.count;
	uint64_t start = placement->address + placement->is_lead_in;
	for (size_t i = PARTITION_POINT(j, count, faults[j].key < start);
	     i < count && faults[i].key - start < placement->size; i++) {
		if (faults[i].value)
			return &faults[i];
	}
	return NULL;
}

static bool add_span(struct spans *storage, struct ilmap_span span, uint32_t start, uint32_t end)
{
	span.start = start;
	span.end = end;
	return start >= end || ARRAY_PUSH(&storage->list, span);
}

// gdb stops where a frame lies below the one that it called, as that of any thread but the first does below the
// handler's stack. It makes no such check after an inline frame, so the byte at `offset` gets one.
static bool add_overflowed_span(struct spans *storage, struct ilmap_span span, uint32_t offset)
{
	storage->frames.count = 0;
	if (!ARRAY_PUSH(&storage->frames,
			(struct ilmap_frame){.name = "[stack overflow]", .il_offset = ILMAP_NONE}) ||
	    !ARRAY_APPEND(&storage->frames, span.frames, span.frame_count))
		return false;
	struct ilmap_span marked = span;
	marked.frames = storage->frames.items;
	marked.frame_count++;
	return add_span(storage, span, span.start, offset) && add_span(storage, marked, offset, offset + 1) &&
	       add_span(storage, span, offset + 1, span.end);
}

bool faults_move_spans(const struct unwinder *unwinder, const struct placement *placement,
		       struct ilmap_code *code, struct spans *storage)
{
	const struct sort_item *overflow = overflow_in(unwinder, placement);
	uint64_t overflowed = overflow ? overflow->key - 1 - placement->address : UINT64_MAX;
	storage->list.count = 0;
	for (const struct ilmap_span *span = code->spans; span < code->spans + code->span_count; span++) {
		struct ilmap_span moved = *span;
		moved.start -= is_fault(unwinder, placement, span->start);
		moved.end -= span->end < placement->size && is_fault(unwinder, placement, span->end);
		moved.end = (uint32_t)MIN_OF(moved.end, placement->size);
		if (moved.start <= overflowed && overflowed < moved.end
			    ? !add_overflowed_span(storage, moved, (uint32_t)overflowed)
			    : !add_span(storage, moved, moved.start, moved.end))
			return false;
	}
	code->spans = storage->list.items;
	code->span_count = (uint32_t)storage->list.count;
	return true;
}

// Gives a faulting instruction a rule that does not depend on the stack pointer which the debugger has found.
// gdb asks about the byte before it, and lldb about its first.
static bool pin_stack(struct frame_rules *rules, uint32_t instruction, uint64_t size, uint64_t stack_pointer)
{
	uint32_t offset = instruction ? instruction - 1 : 0;
	size_t after = PARTITION_POINT(i, rules->count, rules->items[i].offset <= offset);
	if (!after || rules->items[after - 1].has_frame_pointer)
		return true;
	struct frame_rule pinned = rules->items[after - 1], resumed = pinned;
	pinned.offset = offset;
	pinned.known_stack_pointer = stack_pointer;
	resumed.offset =
		(uint32_t)MIN_OF(instruction + 1, after < rules->count ? rules->items[after].offset : size);
	if (!ARRAY_RESERVE(rules, 2))
		return false;
	memmove(&rules->items[after + 2], &rules->items[after], (rules->count - after) * sizeof(pinned));
	rules->items[after] = pinned;
	rules->items[after + 1] = resumed;
	rules->count += 2;
	return true;
}

bool faults_move_rules(const struct unwinder *unwinder, const struct placement *placement,
		       struct frame_rules *rules)
{
	ARRAY_FOREACH (rule, rules)
		rule->offset -= is_fault(unwinder, placement, rule->offset);
	const struct sort_item *overflow = overflow_in(unwinder, placement);
	return !overflow || pin_stack(rules, (uint32_t)(overflow->key - placement->address), placement->size,
				      overflow->value);
}
