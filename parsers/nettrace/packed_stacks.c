#include "parsers/nettrace/packed_stacks.h"

#include "base/binary.h"

static unsigned pointer_size(const struct packed_stacks *stacks)
{
	return stacks->narrow ? sizeof(uint32_t) : sizeof(uint64_t);
}

bool packed_stacks_add(struct packed_stacks *stacks, struct cursor body)
{
	uint32_t first_id = cursor_u32(&body), count = cursor_u32(&body);
	if (count && first_id != stacks->first_id + stacks->starts.count) {
		packed_stacks_clear(stacks);
		stacks->first_id = first_id;
	}
	while (count--) {
		struct cursor frames = cursor_split(&body, cursor_u32(&body));
		if (body.overrun)
			break;
		if (!ARRAY_PUSH(&stacks->starts, stacks->packed.bytes.count))
			return false;
		size_t depth = cursor_left(&frames) / pointer_size(stacks);
		write_varint(&stacks->packed, depth);
		for (uint64_t previous = 0, address; depth--; previous = address) {
			address = cursor_pointer(&frames, pointer_size(stacks));
			write_varint(&stacks->packed, address ^ previous);
		}
	}
	return !stacks->packed.failed;
}

void packed_stacks_write(const struct packed_stacks *stacks, size_t index, struct writer *w)
{
	struct cursor c = cursor_at(cursor_over(stacks->packed.bytes.items, stacks->packed.bytes.count),
				    stacks->starts.items[index]);
	uint64_t depth = cursor_varint(&c);
	write_u32(w, (uint32_t)(depth * pointer_size(stacks)));
	for (uint64_t address = 0; depth--;) {
		address ^= cursor_varint(&c);
		if (stacks->narrow)
			write_u32(w, (uint32_t)address);
		else
			write_u64(w, address);
	}
}

void packed_stacks_clear(struct packed_stacks *stacks)
{
	stacks->starts.count = stacks->packed.bytes.count = 0;
}

void packed_stacks_deinit(struct packed_stacks *stacks)
{
	array_deinit(&stacks->starts);
	writer_deinit(&stacks->packed);
}
