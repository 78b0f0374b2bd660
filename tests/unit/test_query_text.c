// Text on its way in as queries, and on its way out to a terminal.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ilmap/answers.h>

#include "base/text_decoder.h"

static void test_pasted_addresses(UNUSED void **state)
{
	static const char *const spellings[] = {
		"0x7ffab1c2d3e4",	  "7ffab1c2d3e4",	 "0X7FFAB1C2D3E4",  "00007ffa`b1c2d3e4",
		"0x00007FFA`B1C2D3E4",	  " \t7ffab1c2d3e4\r\n", "7FFAB1C2D3E4h",   "\"0x7ffab1c2d3e4\",",
		"00000000007ffab1c2d3e4", "'7ffab1c2d3e4'",	 "0x7ffab1c2d3e4:", "\ufeff7ffab1c2d3e4\u00a0",
	};
	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		struct ilmap_query query;
		assert_null(ilmap_query_parse(spellings[i], strlen(spellings[i]), &query));
		assert_int_equal(query.address, 0x7ffab1c2d3e4);
		assert_int_equal(query.flags, 0);
	}
}

static void test_times(UNUSED void **state)
{
	struct ilmap_query query;
	assert_null(ilmap_query_parse("10 @ 0250", strlen("10 @ 0250"), &query));
	assert_int_equal(query.address, 16);
	assert_int_equal(query.flags, ILMAP_QUERY_TIME);
	assert_int_equal(query.time_ns, 250);
	assert_null(ilmap_query_parse("10@-5", strlen("10@-5"), &query));
	assert_true(query.time_ns == -5);
}

static void test_what_is_no_query(UNUSED void **state)
{
	static const char *const texts[] = {
		"",   "0x", "h",   "-1",    "12 34", "0x0x1", "7ffa`b1", "`b1c2d3e4", "10000000000000000",
		"@5", "1@", "1@-", "1@1.5", "1@5ms", "1@2@3", "\"12",	 "1+0x20",    "1@9223372036854775808",
	};
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		assert_non_null(ilmap_query_parse(texts[i], strlen(texts[i]), &(struct ilmap_query){0}));
}

static void test_escapes_in_any_buffer(UNUSED void **state)
{
	const char *const text = "a\x1b[2J\n\x7f \xc3\xa9 \xc2\x9b \xe2\x80\xae \xf0\x9f\x98\x80 \xff\xe2\x80";
	for (size_t size = ILMAP_ESCAPE_MIN_SIZE; size < 80; size++) {
		CLEANUP(freep) char *buffer = malloc(size);
		char whole[80], *out = whole;
		for (const char *rest = text; *rest; out = stpcpy(out, buffer))
			rest = ilmap_escape(rest, buffer, size);
		assert_string_equal(
			whole, "a\\x1b[2J\\x0a\\x7f \xc3\xa9 \\u009b \\u202e \xf0\x9f\x98\x80 \\xff\\xe2\\x80");
	}
}

static void check_decoding(const char *bytes, size_t size, const char *expected)
{
	for (size_t step = 1; step <= size; step++) {
		CLEANUP(text_decoder_deinit) struct text_decoder decoder = {0};
		CLEANUP(array_deinit) struct bytes out = {0};
		for (size_t done = 0; done < size; done += step)
			assert_true(text_decode(&decoder, bytes + done, MIN_OF(step, size - done), &out));
		assert_true(text_decode(&decoder, "", 0, &out));
		assert_int_equal(out.count, strlen(expected));
		assert_memory_equal(out.items, expected, out.count);
	}
}

static void test_decoding_in_any_pieces(UNUSED void **state)
{
	check_decoding("7", 1, "7");
	check_decoding("plain", 5, "plain");
	check_decoding("\xff\xfe"
		       "1\0\x3d\xd8\x00\xde",
		       8, UTF8_BYTE_ORDER_MARK "1\xf0\x9f\x98\x80");
	check_decoding("\xfe\xff\0"
		       "1\xd8\x3d\xde\x00",
		       8, UTF8_BYTE_ORDER_MARK "1\xf0\x9f\x98\x80");
	check_decoding("\xff\xfe"
		       "1\0"
		       "2",
		       5, UTF8_BYTE_ORDER_MARK "1\xef\xbf\xbd");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_pasted_addresses),       cmocka_unit_test(test_times),
		cmocka_unit_test(test_what_is_no_query),       cmocka_unit_test(test_escapes_in_any_buffer),
		cmocka_unit_test(test_decoding_in_any_pieces),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
