// The code is the JIT's, or llvm-mc's for the instructions in the comments. Depths are worked out from those.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "parsers/prolog/frames.h"

enum {
	RBX = 3,
	RBP = 6,
	R15 = 15,
	FP = 29,
	LR = 30,
};

#define CODE(literal) cursor_over(literal, sizeof(literal) - 1)
#define MARKS(...)                                                                                             \
	.marks = (const struct frame_mark[]){__VA_ARGS__},                                                     \
	.mark_count = sizeof((const struct frame_mark[]){__VA_ARGS__}) / sizeof(struct frame_mark)

static struct frame_rule rule_at(const struct machine *machine, const struct method_code *method,
				 uint32_t offset)
{
	CLEANUP(array_deinit) struct frame_rules rules = {0};
	assert_true(frame_rules_read(machine, method, &rules));
	size_t after = PARTITION_POINT(i, rules.count, rules.items[i].offset <= offset);
	return after ? rules.items[after - 1] : (struct frame_rule){.stack_depth = -1};
}

static void assert_by_stack(struct frame_rule rule, int64_t depth)
{
	assert_false(rule.has_frame_pointer);
	assert_int_equal(rule.stack_depth, depth);
}

static void assert_by_frame(struct frame_rule rule, int64_t depth)
{
	assert_true(rule.has_frame_pointer);
	assert_int_equal(rule.frame_depth, depth);
}

static void every_instruction_of_a_frameless_method(UNUSED void **state)
{
	// push rbx; sub rsp, 16; call rax; add rsp, 16; pop rbx; ret; call rax
	struct method_code method = {CODE("\x53\x48\x83\xec\x10\xff\xd0\x48\x83\xc4\x10\x5b\xc3\xff\xd0"),
				     MARKS({0, false}, {7, true})};
	static const uint32_t depths[][2] = {{0, 8}, {1, 16}, {5, 32}, {7, 32}, {11, 16}, {12, 8}, {13, 32}};
	for (size_t i = 0; i < COUNT_OF(depths); i++) {
		struct frame_rule rule = rule_at(&machine_x64, &method, depths[i][0]);
		assert_by_stack(rule, depths[i][1]);
		assert_int_equal(rule.saved[RBX], depths[i][1] > 8 ? 16 : 0);
	}
}

static void a_handler_has_its_own_frame(UNUSED void **state)
{
	// push rbp; mov rbp, rsp; call rax; pop rbp; ret; then push rax; call rax
	struct method_code method = {CODE("\x55\x48\x8b\xec\xff\xd0\x5d\xc3\x50\xff\xd0"),
				     MARKS({4, false}, {6, true}, {8, false})};
	assert_by_frame(rule_at(&machine_x64, &method, 5), 16);
	assert_by_stack(rule_at(&machine_x64, &method, 7), 8);
	assert_by_stack(rule_at(&machine_x64, &method, 10), 16);
	assert_int_equal(rule_at(&machine_x64, &method, 10).saved[RBP], 0);
}

static void a_replacement_includes_the_frame_that_it_replaced(UNUSED void **state)
{
	// mov rax, [rbp]; push rax; sub rsp, 32; mov [rsp+0x68], r15; lea rbp, [rsp+32]; call rax;
	// add rsp, 104; pop r15; pop rbp; ret
	struct method_code method = {
		CODE("\x48\x8b\x45\x00\x50\x48\x83\xec\x20\x4c\x89\x7c\x24\x68\x48\x8d\x6c\x24\x20"
		     "\xff\xd0\x48\x83\xc4\x68\x41\x5f\x5d\xc3"),
		MARKS({21, true}), .is_replacement = true};
	for (int by_epilog = 1; by_epilog >= 0; by_epilog--) {
		struct frame_rule body = rule_at(&machine_x64, &method, 20);
		assert_by_frame(body, 96);
		assert_int_equal(body.saved[RBP], 16);
		assert_int_equal(body.saved[R15], 24);
		method.mark_count = 0;
		method.replaced_depth = 80;
	}
	method.replaced_depth = 0;
	assert_by_stack(rule_at(&machine_x64, &method, 20), -1);
}

static void a_prolog_that_is_not_understood_gives_no_rule(UNUSED void **state)
{
	// push rbp; xor eax, eax; mov rbp, rsp
	struct method_code method = {.bytes = CODE("\x55\x33\xc0\x48\x8b\xec")};
	assert_by_stack(rule_at(&machine_x64, &method, 5), -1);
}

static void a_large_arm64_frame(UNUSED void **state)
{
	static const uint32_t words[] = {
		0xa9bf53f3, // stp x19, x20, [sp, #-16]!
		0xd2820009, // mov x9, #0x1000
		0xf2a00029, // movk x9, #1, lsl #16
		0xcb2963ff, // sub sp, sp, x9
		0xa9017bfd, // stp x29, x30, [sp, #16]
		0x910043fd, // add x29, sp, #16
		0xd63f0000, // blr x0
		0xd10043bf, // sub sp, x29, #16
		0xa9417bfd, // ldp x29, x30, [sp, #16]
		0x914047ff, // add sp, sp, #0x11000
		0xa8c153f3, // ldp x19, x20, [sp], #16
		0xd65f03c0, // ret
	};
	uint8_t bytes[sizeof(words)];
	for (size_t i = 0; i < COUNT_OF(words); i++)
		store_u32(bytes + 4 * i, words[i]);
	struct method_code method = {cursor_over(bytes, sizeof(bytes)), MARKS({28, true})};
	assert_by_stack(rule_at(&machine_arm64, &method, 16), 0x11010);
	struct frame_rule body = rule_at(&machine_arm64, &method, 24);
	assert_by_frame(body, 0x11000);
	assert_int_equal(body.saved[FP], 0x11000);
	assert_int_equal(body.saved[LR], 0x11000 - 8);
	assert_by_stack(rule_at(&machine_arm64, &method, 36), 0x11010);
	assert_int_equal(rule_at(&machine_arm64, &method, 36).saved[LR], 0);
	assert_by_stack(rule_at(&machine_arm64, &method, 44), 0);
}

static void calls_of_every_form_are_told_from_other_instructions(UNUSED void **state)
{
	const struct cursor calls[] = {
		CODE("\xe8\x01\x02\x03\x04"),
		CODE("\x41\xff\xd3"),
		CODE("\xff\x10"),
		CODE("\xff\x50\x18"),
		CODE("\xff\x15\x01\x02\x03\x04"),
		CODE("\x41\xff\x14\x24"),
		CODE("\x41\xff\x54\x24\x18"),
		CODE("\xff\x94\x24\x01\x02\x03\x04"),
		CODE("\xff\x14\x25\x01\x02\x03\x04"),
	};
	for (size_t i = 0; i < COUNT_OF(calls); i++) {
		assert_true(machine_x64.ends_in_call(calls[i]));
		assert_false(machine_x64.ends_in_call(cursor_over(calls[i].pos, cursor_left(&calls[i]) - 1)));
	}
	assert_false(machine_x64.ends_in_call(CODE("\xff\xe0")));	    // jmp rax
	assert_true(machine_arm64.ends_in_call(CODE("\x00\x00\x3f\xd6")));  // blr x0
	assert_false(machine_arm64.ends_in_call(CODE("\x00\x00\x1f\xd6"))); // br x0
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_instruction_of_a_frameless_method),
		cmocka_unit_test(a_handler_has_its_own_frame),
		cmocka_unit_test(a_replacement_includes_the_frame_that_it_replaced),
		cmocka_unit_test(a_prolog_that_is_not_understood_gives_no_rule),
		cmocka_unit_test(a_large_arm64_frame),
		cmocka_unit_test(calls_of_every_form_are_told_from_other_instructions),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
