#include "parsers/nettrace/stacks.h"

static size_t count_below(const struct stack_table *table, uint32_t file_id)
{
	const struct file_stack *stacks = table->stacks.items;
	// Ids are nearly always consecutive.
	size_t guess = table->stacks.count ? file_id - stacks[0].file_id : 0;
	if (guess < table->stacks.count && stacks[guess].file_id == file_id)
		return guess;
	return PARTITION_POINT(i, table->stacks.count, stacks[i].file_id < file_id);
}

struct ilmap_error *stacks_read_block(struct stack_table *table, struct cursor body, bool *sound)
{
	uint32_t file_id = cursor_u32(&body), count = cursor_u32(&body);
	// Ids that start again mean that a sequence point was lost.
	if (!body.overrun)
		table->stacks.count = count_below(table, file_id);
	for (uint32_t i = 0; i < count; i++) {
		size_t size = cursor_u32(&body);
		const uint8_t *bytes = cursor_take(&body, size);
		if (body.overrun)
			break;
		struct file_stack stack = {.file_id = file_id + i, .offset = table->bytes.count, .size = size};
		if (!ARRAY_PUSH(&table->stacks, stack) || !ARRAY_APPEND(&table->bytes, bytes, size))
			return error_no_memory();
	}
	*sound &= !body.overrun;
	return NULL;
}

struct ilmap_error *stacks_intern(struct stack_table *table, struct record_sink *sink, struct cursor frames,
				  unsigned pointer_size, uint32_t *ret)
{
	size_t count = cursor_left(&frames) / pointer_size;
	if (!ARRAY_RESERVE(&table->frames, count))
		return error_no_memory();
	for (size_t i = 0; i < count; i++)
		table->frames.items[i] = cursor_pointer(&frames, pointer_size);
	*ret = 0;
	return count ? sink->intern_stack(sink, table->frames.items, count, ret) : NULL;
}

struct ilmap_error *stacks_translate(struct stack_table *table, struct record_sink *sink,
				     struct record *records, size_t count)
{
	for (struct record *record = records; record < records + count; record++) {
		if (record->kind != RECORD_EVENT || !record->stack)
			continue;
		size_t index = count_below(table, record->stack);
		struct file_stack *stack = index < table->stacks.count ? &table->stacks.items[index] : NULL;
		if (!stack || stack->file_id != record->stack || !stack->size ||
		    !event_filter_has(sink->stacks_wanted, record->provider, record->id)) {
			record->stack = 0;
			continue;
		}
		if (!stack->sink_id)
			TRY(stacks_intern(table, sink,
					  cursor_over(table->bytes.items + stack->offset, stack->size),
					  record->pointer_size, &stack->sink_id));
		record->stack = stack->sink_id & RECORD_STACK_MASK;
	}
	return NULL;
}

void stacks_clear(struct stack_table *table)
{
	table->stacks.count = table->bytes.count = 0;
}

void stacks_deinit(struct stack_table *table)
{
	array_deinit(&table->stacks);
	array_deinit(&table->bytes);
	array_deinit(&table->frames);
}
