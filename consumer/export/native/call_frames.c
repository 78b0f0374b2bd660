#include "consumer/export/native/call_frames.h"

#include "consumer/export/native/dwarf_format.h"

enum {
	FRAME_VERSION = 3,
	MAX_SHORT_ADVANCE = 0x3f,
};

static void end_entry(struct writer *out, size_t start)
{
	write_zeros(out, -(out->bytes.count - start + sizeof(uint32_t)) % ADDRESS_SIZE); // DW_CFA_nop
	length_end(out, start);
}

static int64_t base_depth(const struct frame_rule *rule)
{
	return rule->has_frame_pointer ? rule->frame_depth : rule->stack_depth;
}

static void write_base(struct writer *out, const struct machine *machine, const struct frame_rule *rule)
{
	if (rule->known_stack_pointer) {
		write_u8(out, DW_CFA_def_cfa_expression);
		write_varint(out, 1 + sizeof(uint64_t));
		write_u8(out, DW_OP_const8u);
		write_u64(out, rule->known_stack_pointer + (uint64_t)rule->stack_depth);
		return;
	}
	write_u8(out, DW_CFA_def_cfa);
	write_varint(out, rule->has_frame_pointer ? machine->frame_pointer : machine->stack_pointer);
	write_varint(out, (uint64_t)base_depth(rule));
}

static void write_saved(struct writer *out, uint8_t number, int32_t depth)
{
	if (depth) {
		write_u8(out, DW_CFA_offset | number);
		write_varint(out, (uint64_t)depth);
	} else {
		write_u8(out, DW_CFA_same_value);
		write_varint(out, number);
	}
}

void write_common_frame(struct writer *out, const struct machine *machine)
{
	struct frame_rule entry = frame_rule_at_entry(machine);
	size_t start = length_begin(out);
	write_u32(out, DW_CIE_ID_32);
	write_u8(out, FRAME_VERSION);
	write_u8(out, '\0');	      // No augmentation.
	write_varint(out, 1);	      // Code counts in bytes,
	write_signed_varint(out, -1); // and slots in depths.
	write_varint(out, machine->return_address);
	write_base(out, machine, &entry);
	if (machine->call_depth)
		write_saved(out, machine->return_address, machine->call_depth);
	end_entry(out, start);
}

static void write_advance(struct writer *out, uint32_t distance)
{
	if (distance > MAX_SHORT_ADVANCE) {
		write_u8(out, DW_CFA_advance_loc4);
		write_u32(out, distance);
	} else if (distance) {
		write_u8(out, (uint8_t)(DW_CFA_advance_loc | distance));
	}
}

void write_method_frame(struct writer *out, const struct machine *machine, uint64_t address, uint64_t size,
			const struct frame_rules *rules)
{
	size_t start = length_begin(out);
	write_u32(out, 0); // The common entry.
	write_u64(out, address);
	write_u64(out, size);
	const struct frame_rule entry = frame_rule_at_entry(machine), *before = &entry;
	for (const struct frame_rule *rule = rules->items; rule < rules->items + rules->count;
	     before = rule++) {
		write_advance(out, rule->offset - before->offset);
		if (rule->has_frame_pointer != before->has_frame_pointer ||
		    base_depth(rule) != base_depth(before) ||
		    rule->known_stack_pointer != before->known_stack_pointer)
			write_base(out, machine, rule);
		for (int number = 0; number < FRAME_REGISTERS; number++) {
			if (rule->saved[number] != before->saved[number])
				write_saved(out, (uint8_t)number, rule->saved[number]);
		}
	}
	end_entry(out, start);
}
