#include "tests/unit/unit.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/json.h"
#include "base/pipeline.h"
#include "base/sort.h"
#include "base/text.h"

static void numbers_are_formatted_as_printf_does(void **state UNUSED)
{
	uint64_t seed = 1;
	for (int i = 0; i < 20000; i++) {
		uint64_t value = i ? next_random(&seed) >> i % 64 : (uint64_t)INT64_MIN;
		int digits = 1 + i % 16;
		char expected[3 * NUMBER_ROOM], actual[4 * NUMBER_ROOM];
		snprintf(expected, sizeof(expected), "%" PRIu64 " %" PRId64 " %0*" PRIx64, value,
			 (int64_t)value, digits, value);
		char *end = FORMAT_LITERAL(format_unsigned(actual, value), " ");
		end = FORMAT_LITERAL(format_signed(end, (int64_t)value), " ");
		*format_hex(end, value, digits) = '\0';
		assert_string_equal(actual, expected);
	}
}

static void the_sort_is_stable_for_every_size_and_spread(void **state UNUSED)
{
	static struct sort_item items[5000];
	uint64_t seed = 2;
	for (size_t round = 0; round < 200; round++) {
		size_t count = next_random(&seed) % (round % 2 ? COUNT_OF(items) : 200);
		uint64_t mask = next_random(&seed) >> round % 64 << round % 7, sum = 0;
		for (size_t i = 0; i < count; i++) {
			items[i] = (struct sort_item){.key = next_random(&seed) & mask, .value = i};
			sum += items[i].key * (i + 1);
		}
		assert_true(sort_by_key(items, count));
		for (size_t i = 0; i < count; i++) {
			sum -= items[i].key * (items[i].value + 1);
			assert_true(i == 0 || items[i - 1].key < items[i].key ||
				    (items[i - 1].key == items[i].key && items[i - 1].value < items[i].value));
		}
		assert_int_equal(sum, 0);
	}
}

static void the_partition_point_counts_a_prefix(void **state UNUSED)
{
	for (size_t count = 0; count < 40; count++) {
		for (size_t prefix = 0; prefix <= count; prefix++)
			assert_int_equal(PARTITION_POINT(i, count, i < prefix), prefix);
	}
}

static void a_utf16_string_ends_at_its_first_zero_unit(void **state UNUSED)
{
	for (size_t length = 0; length < 20; length++) {
		// Zero bytes that straddle two units are no terminator.
		uint8_t bytes[48];
		for (size_t i = 0; i < sizeof(bytes) / 2; i++)
			store_u16(bytes + 2 * i, i == length ? 0 : i % 2 ? 0x0100 : 0x0001);
		struct cursor whole = cursor_over(bytes, 2 * length + 2),
			      cut = cursor_over(bytes, 2 * length + 1);
		assert_int_equal(cursor_utf16(&whole).length, length);
		assert_true(!whole.overrun && cursor_left(&whole) == 0);
		assert_null(cursor_utf16(&cut).bytes);
		assert_true(cut.overrun);
	}
}

static void a_failed_read_sticks(void **state UNUSED)
{
	struct cursor c = cursor_over("\x01\x02\x03", 3);
	assert_int_equal(cursor_u16(&c), 0x201);
	assert_int_equal(cursor_u32(&c), 0);
	assert_int_equal(cursor_u8(&c) + cursor_varint(&c), 0);
	assert_true(c.overrun);
}

static void jansson_reads_back_any_string(void **state UNUSED)
{
	for (size_t length = 1; length < 40; length++) {
		for (size_t place = 0; place < length; place++) {
			for (const char *special = "\"\\\n\x1b\x7f."; *special; special++) {
				char text[40] = "";
				memset(text, 'a', length);
				text[place] = *special;
				CLEANUP(writer_deinit) struct writer w = {0};
				write_json_string(&w, text);
				assert_null(memchr(w.bytes.items, 0x7f, w.bytes.count));
				json_auto_t *read =
					json_loadb((char *)w.bytes.items, w.bytes.count, JSON_DECODE_ANY, NULL);
				assert_non_null(read);
				assert_string_equal(json_string_value(read), text);
			}
		}
	}
}

static void bytes_that_are_not_utf8_are_replaced(void **state UNUSED)
{
	CLEANUP(arena_deinit) struct arena arena = {0};
	assert_string_equal(text_from_bytes(&arena, "\xc3\xa9\xff!", 4), "\xc3\xa9\xef\xbf\xbd!");
}

struct counting_job {
	size_t taken, committed, failing;
	size_t pieces[PIPELINE_SLOTS];
	bool out_of_order;
};

static struct ilmap_error *take(void *context, unsigned slot, bool *last)
{
	struct counting_job *job = context;
	job->pieces[slot] = job->taken++;
	*last = job->taken == 500;
	return NULL;
}

static struct ilmap_error *work(void *context, unsigned slot)
{
	struct counting_job *job = context;
	size_t piece = job->pieces[slot];
	if (piece % 7 == 0)
		usleep(50);
	return piece >= job->failing ? error_new(ERROR_FORMAT, "%zu", piece) : NULL;
}

static struct ilmap_error *commit(void *context, unsigned slot)
{
	struct counting_job *job = context;
	job->out_of_order |= job->pieces[slot] != job->committed++;
	return NULL;
}

static void a_pipeline_commits_in_order_and_gives_the_first_error(void **state UNUSED)
{
	struct counting_job job = {.failing = 350};
	struct pipeline pipeline = {
		.take = take, .work = work, .commit = commit, .context = &job, .threads = 128};
	CLEANUP(error_destroyp) struct ilmap_error *err = pipeline_run(&pipeline);
	assert_string_equal(err ? err->message : "", "350");
	assert_true(job.committed == 350 && !job.out_of_order);
	job = (struct counting_job){.failing = SIZE_MAX};
	succeed(pipeline_run(&pipeline));
	assert_true(job.committed == 500 && !job.out_of_order);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_are_formatted_as_printf_does),
		cmocka_unit_test(the_sort_is_stable_for_every_size_and_spread),
		cmocka_unit_test(the_partition_point_counts_a_prefix),
		cmocka_unit_test(a_utf16_string_ends_at_its_first_zero_unit),
		cmocka_unit_test(a_failed_read_sticks),
		cmocka_unit_test(jansson_reads_back_any_string),
		cmocka_unit_test(bytes_that_are_not_utf8_are_replaced),
		cmocka_unit_test(a_pipeline_commits_in_order_and_gives_the_first_error),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
