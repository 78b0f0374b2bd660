#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "parsers/etl/xpress.h"

// The alphabet as literals, and "abc" a hundred times as three literals and one match.
static const uint8_t alphabet[] = "\x3f\0\0\0"
				  "abcdefghijklmnopqrstuvwxyz";
static const uint8_t repeated[] = {0xff, 0xff, 0xff, 0x1f, 'a', 'b', 'c', 0x17, 0x00, 0x0f, 0xff, 0x26, 0x01};

static void literals_are_copied(void **state)
{
	(void)state;
	uint8_t out[26];
	assert_int_equal(xpress_expand(alphabet, sizeof(alphabet) - 1, out, sizeof(out)), XPRESS_DONE);
	assert_memory_equal(out, "abcdefghijklmnopqrstuvwxyz", sizeof(out));
}

static void a_match_may_overlap_itself(void **state)
{
	(void)state;
	uint8_t out[300];
	assert_int_equal(xpress_expand(repeated, sizeof(repeated), out, sizeof(out)), XPRESS_DONE);
	for (size_t i = 0; i < sizeof(out); i++)
		assert_int_equal(out[i], 'a' + i % 3);
}

static void a_length_may_take_32_bits(void **state)
{
	(void)state;
	static const uint8_t in[] = {0xff, 0xff, 0xff, 0x7f, 'x',  0x07, 0x00, 0x0f,
				     0xff, 0,	 0,    0x00, 0x00, 0x01, 0x00};
	static uint8_t out[1 + 0x10000 + 3];
	assert_int_equal(xpress_expand(in, sizeof(in), out, sizeof(out)), XPRESS_DONE);
	assert_int_equal(out[sizeof(out) - 1], 'x');
}

static void a_prefix_stays_inside_its_room(void **state)
{
	(void)state;
	for (size_t size = 4; size < 300; size++) {
		uint8_t out[300] = {0};
		assert_int_equal(xpress_expand(repeated, sizeof(repeated), out, size), XPRESS_MORE);
		assert_int_equal(out[size - 1], 'a' + (size - 1) % 3);
		assert_int_equal(out[size], 0);
	}
}

static void cut_input_is_refused(void **state)
{
	(void)state;
	uint8_t out[300];
	for (size_t size = 0; size < sizeof(repeated); size++)
		assert_int_equal(xpress_expand(repeated, size, out, sizeof(out)), XPRESS_BAD);
}

static void a_match_before_the_start_is_refused(void **state)
{
	(void)state;
	static const uint8_t in[] = {0xff, 0xff, 0xff, 0x7f, 'x', 0x08, 0x00};
	uint8_t out[4];
	assert_int_equal(xpress_expand(in, sizeof(in), out, sizeof(out)), XPRESS_BAD);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(literals_are_copied),
		cmocka_unit_test(a_match_may_overlap_itself),
		cmocka_unit_test(a_length_may_take_32_bits),
		cmocka_unit_test(a_prefix_stays_inside_its_room),
		cmocka_unit_test(cut_input_is_refused),
		cmocka_unit_test(a_match_before_the_start_is_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
