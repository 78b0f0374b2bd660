#include "parsers/prolog/frames.h"

#include "parsers/prolog/instruction.h"

enum {
	// Several times what the longest real prolog or epilog has. It keeps the work linear in the marks.
	MAX_INSTRUCTIONS = 64,
};

struct walk {
	const struct machine *machine;
	struct cursor code;
	struct frame_rules *rules; // NULL when only the outcome is wanted.
	bool no_memory;
};

struct frame_rule frame_rule_at_entry(const struct machine *machine)
{
	struct frame_rule rule = {.stack_depth = machine->call_depth};
	rule.saved[machine->return_address] = machine->call_depth;
	return rule;
}

struct frame_rule frame_rule_chained(const struct machine *machine)
{
	struct frame_rule rule = {.has_frame_pointer = true, .frame_depth = 2 * SLOT_SIZE};
	rule.saved[machine->return_address] = SLOT_SIZE;
	rule.saved[machine->frame_pointer] = 2 * SLOT_SIZE;
	return rule;
}

// A rule takes the place of an earlier one at its offset.
static void emit(struct walk *walk, const struct frame_rule *rule)
{
	struct frame_rules *rules = walk->rules;
	if (!rules || rule->offset >= cursor_left(&walk->code))
		return;
	if (rules->count && rules->items[rules->count - 1].offset == rule->offset)
		rules->count--;
	walk->no_memory |= !ARRAY_PUSH(rules, *rule);
}

static void save(const struct machine *machine, const struct instruction *step, struct frame_rule *rule)
{
	for (int i = 0; i < step->register_count; i++) {
		uint8_t number = step->registers[i];
		int64_t depth = rule->stack_depth - step->offset - i * SLOT_SIZE;
		if (machine->preserved >> number & 1 && !rule->saved[number] && depth > 0 && depth <= INT32_MAX)
			rule->saved[number] = (int32_t)depth;
	}
}

// Takes the rule at a function's entry, and leaves the one of its body.
static void read_prolog(struct walk *walk, struct frame_rule *rule)
{
	struct cursor code = cursor_at(walk->code, rule->offset);
	int64_t scratch = 0;
	emit(walk, rule);
	for (int count = 0; count < MAX_INSTRUCTIONS; count++) {
		struct instruction step = walk->machine->decode(&code, &scratch);
		if (code.overrun || step.stack_change > 0)
			return;
		if (step.kind == INSTRUCTION_NEUTRAL || step.kind == INSTRUCTION_RESTORE)
			continue;
		if (step.kind == INSTRUCTION_SAVE && !rule->has_frame_pointer) {
			save(walk->machine, &step, rule);
		} else if (step.kind == INSTRUCTION_FRAME_FROM_STACK && !rule->has_frame_pointer) {
			rule->has_frame_pointer = true;
			rule->frame_depth = rule->stack_depth - step.offset;
		} else if (step.kind != INSTRUCTION_MOVE_STACK) {
			return;
		}
		rule->stack_depth -= step.stack_change;
		rule->offset = (uint32_t)(code.pos - walk->code.pos);
		emit(walk, rule);
	}
}

// Takes the body's rule at an epilog's offset, and leaves the one at the return. False if it reaches none.
static bool read_epilog(struct walk *walk, struct frame_rule *rule)
{
	struct cursor code = cursor_at(walk->code, rule->offset);
	int64_t scratch = 0;
	for (int count = 0; count < MAX_INSTRUCTIONS; count++) {
		struct instruction step = walk->machine->decode(&code, &scratch);
		if (code.overrun || step.stack_change < 0)
			return false;
		rule->offset = (uint32_t)(code.pos - walk->code.pos);
		switch (step.kind) {
		case INSTRUCTION_LEAVE:
			return true;
		case INSTRUCTION_NEUTRAL:
			continue;
		case INSTRUCTION_MOVE_STACK:
			break;
		case INSTRUCTION_STACK_FROM_FRAME:
			rule->stack_depth = rule->frame_depth - step.offset;
			break;
		case INSTRUCTION_RESTORE:
			for (int i = 0; i < step.register_count; i++) {
				rule->saved[step.registers[i]] = 0;
				rule->has_frame_pointer &= step.registers[i] != walk->machine->frame_pointer;
			}
			break;
		default:
			return false;
		}
		rule->stack_depth -= step.stack_change;
		emit(walk, rule);
	}
	return false;
}

// A trial run of an epilog, which sets `*ret` to the bytes that it frees beyond what the prolog took.
static bool try_epilog(const struct walk *walk, struct frame_rule body, uint32_t offset, int64_t *ret)
{
	struct walk trial = {.machine = walk->machine, .code = walk->code};
	body.offset = offset;
	bool returns = read_epilog(&trial, &body);
	*ret = walk->machine->call_depth - body.stack_depth;
	return returns;
}

static struct frame_rule try_prolog(const struct machine *machine, struct cursor code, uint32_t offset)
{
	struct walk trial = {.machine = machine, .code = code};
	struct frame_rule rule = frame_rule_at_entry(machine);
	rule.offset = offset;
	read_prolog(&trial, &rule);
	return rule;
}

int64_t frame_depth_of(const struct machine *machine, struct cursor code)
{
	return try_prolog(machine, code, 0).stack_depth;
}

// An epilog of a replacement frees both frames, and so tells the depth of the first. 0 is unknown.
static int64_t replaced_depth(const struct walk *walk, const struct method_code *method)
{
	struct frame_rule body = try_prolog(walk->machine, walk->code, 0);
	for (size_t i = 0; i < method->mark_count; i++) {
		struct frame_mark mark = method->marks[i];
		int64_t excess;
		if (!mark.is_epilog && mark.offset > body.offset)
			break;
		if (mark.is_epilog && try_epilog(walk, body, mark.offset, &excess) && excess > 0)
			return excess;
	}
	return method->replaced_depth;
}

// The rules of a function's body hold everywhere but in its epilogs, and up to the next handler.
static void read_marks(struct walk *walk, const struct method_code *method, struct frame_rule body)
{
	const struct machine *machine = walk->machine;
	for (size_t i = 0; i < method->mark_count; i++) {
		uint32_t offset = method->marks[i].offset;
		int64_t excess;
		if (offset < body.offset || !offset)
			continue;
		if (!method->marks[i].is_epilog) {
			// A handler always takes stack; a mark where nothing does is no function's start.
			if (try_prolog(machine, walk->code, offset).stack_depth == machine->call_depth)
				continue;
			body = frame_rule_at_entry(machine);
			body.offset = offset;
			read_prolog(walk, &body);
		} else if (try_epilog(walk, body, offset, &excess) && !excess) {
			struct frame_rule rule = body;
			rule.offset = offset;
			read_epilog(walk, &rule);
			body.offset = rule.offset;
			emit(walk, &body);
		}
	}
}

bool frame_rules_read(const struct machine *machine, const struct method_code *method,
		      struct frame_rules *rules)
{
	struct walk walk = {.machine = machine, .code = method->bytes, .rules = rules};
	struct frame_rule body = frame_rule_at_entry(machine);
	rules->count = 0;
	if (method->is_replacement) {
		int64_t depth = replaced_depth(&walk, method);
		if (!depth)
			return true;
		body.stack_depth += depth;
		// Where calls push, the replaced code saved the frame pointer first, and that slot stays in
		// use.
		body.saved[machine->frame_pointer] = 2 * machine->call_depth;
	}
	read_prolog(&walk, &body);
	// The JIT saves the frame pointer if and only if it sets it. Anything else is a prolog of another kind.
	if (!body.saved[machine->frame_pointer] != !body.has_frame_pointer)
		rules->count = 0;
	else
		read_marks(&walk, method, body);
	return !walk.no_memory;
}
