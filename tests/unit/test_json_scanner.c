// jansson is the reference: the scanner must accept what it accepts, however the input is cut into pieces.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "parsers/json/scanner.h"

struct feed {
	const char *text;
	size_t left, step;
};

static struct ilmap_error *feed_more(void *context, struct bytes *window, bool *ended)
{
	struct feed *feed = context;
	size_t size = MIN_OF(feed->left, feed->step);
	assert_true(ARRAY_APPEND(window, feed->text, size));
	feed->text += size;
	feed->left -= size;
	*ended = !size;
	return NULL;
}

#define SCANNER(name, source, size, piece)                                                                     \
	CLEANUP(scanner_deinit)                                                                                \
	struct scanner name = {.more = feed_more, .context = &(struct feed){source, size, piece}};             \
	scan_start(&name)

static bool scanner_accepts(const char *text, size_t size, size_t step)
{
	SCANNER(s, text, size, step);
	scan_skip(&s);
	return scan_peek(&s) == SCAN_END && !s.err;
}

static void test_agrees_with_jansson_on_mutations(UNUSED void **state)
{
	static const char sample[] =
		"{\"a\": [1, -20, 3.5e2, true, false, null, {}, []],\r\n\t\"long key, longer than one vector and "
		"than the lookahead of the scanner\": {\"b\\n\": \"\\u00e9\\\\ \xc3\xa9 \\ud83d\\ude00\"}, \"c\": \"\"}";
	static const char alphabet[] = "{}[]\",:\\ 0-e.tu\x01\xff";
	unsigned seed = 1, accepted = 0;
	for (int round = 0; round < 20000; round++) {
		char text[sizeof(sample)];
		memcpy(text, sample, sizeof(sample));
		size_t size = round % 16 ? strlen(sample) : (size_t)rand_r(&seed) % strlen(sample);
		for (int edits = rand_r(&seed) % 3; edits > 0; edits--)
			text[(size_t)rand_r(&seed) % strlen(sample)] =
				alphabet[(size_t)rand_r(&seed) % strlen(alphabet)];
		json_auto_t *tree = json_loadb(text, size, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
		assert_int_equal(scanner_accepts(text, size, 1 + (size_t)rand_r(&seed) % 100), tree != NULL);
		accepted += tree != NULL;
	}
	assert_in_range(accepted, 5000, 15000);
}

static void test_strings_cross_the_window(UNUSED void **state)
{
	for (size_t length = 0; length < 200; length++) {
		char text[256] = "\xef\xbb\xbf\"";
		memset(text + 4, 'x', length);
		memcpy(text + 4 + length, "\\\"\"", 3);
		SCANNER(s, text, strlen(text), 7);
		assert_int_equal(scan_peek(&s), SCAN_STRING);
		struct scan_text string = scan_string(&s);
		assert_int_equal(string.length, length + 1);
		assert_memory_equal(string.bytes, text + 4, length);
		assert_int_equal(string.bytes[length], '"');
	}
}

static void test_integers(UNUSED void **state)
{
	static const struct {
		const char *text;
		bool whole, negative;
		uint64_t magnitude;
	} cases[] = {
		{"0", true, false, 0},
		{"-3", true, true, 3},
		{"18446744073709551615", true, false, UINT64_MAX},
		{"96.0", true, false, 96},
		{"-1e+3", true, true, 1000},
		{.text = "1.5"},
		{.text = "1e30"},
		{.text = "18446744073709551616"},
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		SCANNER(s, cases[i].text, strlen(cases[i].text), 1);
		assert_int_equal(scan_peek(&s), SCAN_NUMBER);
		bool negative;
		uint64_t magnitude;
		assert_int_equal(scan_integer(&s, &negative, &magnitude), cases[i].whole);
		assert_null(s.err);
		if (cases[i].whole) {
			assert_int_equal(negative, cases[i].negative);
			assert_int_equal(magnitude, cases[i].magnitude);
		}
	}
}

static void test_deep_nesting_is_refused(UNUSED void **state)
{
	char text[100000];
	memset(text, '[', sizeof(text));
	SCANNER(s, text, sizeof(text), sizeof(text));
	scan_skip(&s);
	assert_non_null(strstr(s.err->message, "nested too deeply"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_agrees_with_jansson_on_mutations),
		cmocka_unit_test(test_strings_cross_the_window),
		cmocka_unit_test(test_integers),
		cmocka_unit_test(test_deep_nesting_is_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
