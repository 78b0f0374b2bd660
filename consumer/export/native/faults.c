#include "consumer/export/native/faults.h"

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

// Any word on a stack counts if it points into code and is no return address. One that is no fault does no
// harm, since a debugger has no other reason to ask about the byte before it.
static struct ilmap_error *scan_stack(struct unwinder *unwinder, const struct placements *code,
				      struct cursor stack)
{
	while (cursor_left(&stack) >= sizeof(uint64_t)) {
		uint64_t address = cursor_u64(&stack);
		struct placement *placement = placement_at(code, address);
		if (!placement)
			continue;
		struct cursor bytes;
		TRY(unwinder_find_bytes(unwinder, placement, &bytes));
		struct cursor before = cursor_split(&bytes, address - placement->address);
		if (!before.overrun && !unwinder->machine->ends_in_call(before) &&
		    !ARRAY_PUSH(&unwinder->faults, (struct sort_item){.key = address}))
			return error_no_memory();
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
			TRY(scan_stack(unwinder, code, core_read(core, start, scanned - start)));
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
		if ((!kept || unwinder->faults.items[kept - 1].key != fault->key) &&
		    !has_key(stops.items, stops.count, fault->key - 1))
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

bool faults_move_spans(const struct unwinder *unwinder, const struct placement *placement,
		       struct ilmap_code *code, struct spans *storage)
{
	storage->count = 0;
	for (const struct ilmap_span *span = code->spans; span < code->spans + code->span_count; span++) {
		struct ilmap_span moved = *span;
		moved.start -= is_fault(unwinder, placement, span->start);
		moved.end -= span->end < placement->size && is_fault(unwinder, placement, span->end);
		moved.end = (uint32_t)MIN_OF(moved.end, placement->size);
		if (moved.start < moved.end && !ARRAY_PUSH(storage, moved))
			return false;
	}
	code->spans = storage->items;
	code->span_count = (uint32_t)storage->count;
	return true;
}

void faults_move_rules(const struct unwinder *unwinder, const struct placement *placement,
		       struct frame_rules *rules)
{
	ARRAY_FOREACH (rule, rules)
		rule->offset -= is_fault(unwinder, placement, rule->offset);
}
