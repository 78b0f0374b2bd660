// The promises of the public API: callbacks, options of another release, and readers on several threads.
#include "tests/unit/unit.h"

#include <ilmap/ilmap.h>
#include <pthread.h>

#include "consumer/tables/tables.h"

#define SHOP TEST_DATA "/shop/shop.nettrace"
#define ORCHARD TEST_DATA "/truth/orchard-net10.nettrace.zst"

struct watch {
	uint64_t done, total, act_after;
	enum ilmap_action action;
};

static void note_progress(void *context, uint64_t done, uint64_t total)
{
	struct watch *watch = context;
	watch->done = done;
	watch->total = total;
}

static enum ilmap_action act(void *context)
{
	const struct watch *watch = context;
	return watch->done >= watch->act_after ? watch->action : ILMAP_CONTINUE;
}

static struct ilmap_error *open_watched(const char *path, struct watch *watch, struct ilmap **ret)
{
	struct ilmap_open_options options = {.size = sizeof(options), .monitor = {note_progress, act, watch}};
	return ilmap_open(path, &options, ret);
}

static void a_monitor_sees_progress_and_can_stop_or_cancel(void **state UNUSED)
{
	CLEANUP(array_deinit) struct bytes file = bytes_of_file(ORCHARD);
	CLEANUP(ilmap_closep) struct ilmap *whole = NULL;
	struct watch watch = {0};
	succeed(open_watched(ORCHARD, &watch, &whole));
	assert_true(watch.done == file.count && watch.total == file.count);

	CLEANUP(ilmap_closep) struct ilmap *part = NULL;
	watch = (struct watch){.act_after = file.count / 4, .action = ILMAP_STOP};
	succeed(open_watched(ORCHARD, &watch, &part));
	assert_false(ilmap_trace(part)->complete);
	assert_in_range(ilmap_version_count(part), 1, ilmap_version_count(whole) - 1);

	struct ilmap *none = NULL;
	watch = (struct watch){.act_after = file.count / 4, .action = ILMAP_CANCEL};
	CLEANUP(error_destroyp) struct ilmap_error *err = open_watched(ORCHARD, &watch, &none);
	assert_true(err && ilmap_error_code(err) == ILMAP_ERROR_CANCELLED && !none);
}

static void fields_past_the_size_of_the_options_are_not_read(void **state UNUSED)
{
	struct ilmap_open_options options = {.size = sizeof(size_t), .pid = 1};
	CLEANUP(ilmap_closep) struct ilmap *map = NULL;
	succeed(ilmap_open(SHOP, &options, &map));
	options.size = sizeof(options);
	CLEANUP(error_destroyp) struct ilmap_error *err = ilmap_open(SHOP, &options, &map);
	assert_true(err && ilmap_error_code(err) == ILMAP_ERROR_ARGUMENT);
}

static void a_descriptor_is_read_from_its_position(void **state UNUSED)
{
	CLEANUP(array_deinit) struct bytes trace = bytes_of_file(SHOP);
	CLEANUP(closep) int fd = scratch_fd();
	assert_int_equal(pwrite(fd, trace.items, trace.count, 3), trace.count);
	lseek(fd, 3, SEEK_SET);
	CLEANUP(ilmap_closep) struct ilmap *map = NULL;
	succeed(ilmap_open_fd(fd, NULL, &map));
	assert_true(ilmap_trace(map)->complete);
}

static void an_il_offset_gives_all_its_ranges(void **state UNUSED)
{
	static const struct ilmap_entry entries[] = {{0, -2}, {4, 0}, {10, 7}, {20, 9}, {20, -3}, {30, 7}};
	struct ilmap_table table = {.entries = entries, .count = COUNT_OF(entries)};
	struct ilmap_row row;
	size_t position = 0;
	// Offset 9 lost its tie, so has no code of its own.
	assert_true(ilmap_table_next_range(&table, 40, 9, &position, &row) && row.start == 10 && row.end == 20);
	assert_true(ilmap_table_next_range(&table, 40, 9, &position, &row) && row.start == 30 && row.end == 40);
	assert_false(ilmap_table_next_range(&table, 40, 9, &position, &row));
	table.capped = true;
	position = 0;
	assert_false(ilmap_table_next_range(&table, 40, 10, &position, &row));
}

struct reader {
	const struct ilmap *map;
	struct ilmap_resolver *resolver;
	size_t right, lines;
	pthread_t thread;
};

static void *resolve_everything(void *context)
{
	struct reader *reader = context;
	ARRAY_FOREACH (version, &reader->map->versions) {
		struct ilmap_query query = {.address = (*version)->start,
					    .time_ns = (*version)->seen_ns,
					    .flags = ILMAP_QUERY_TIME};
		struct ilmap_location location;
		CLEANUP(error_destroyp)
		struct ilmap_error *err = ilmap_resolve(reader->resolver, &query, &location);
		reader->right += !err && location.answer.version == *version;
		reader->lines += !err && location.span && location.span->frames[0].line.file;
	}
	return NULL;
}

static void threads_share_a_map_and_a_resolver_from_their_first_use(void **state UNUSED)
{
	CLEANUP(ilmap_closep) struct ilmap *map = NULL;
	struct ilmap_symbols *symbols = NULL;
	struct ilmap_resolver *resolver = NULL;
	succeed(ilmap_open(ORCHARD, NULL, &map));
	succeed(ilmap_symbols_create(
		&(struct ilmap_symbols_options){.size = sizeof(struct ilmap_symbols_options),
						.trace_path = ORCHARD},
		&symbols));
	succeed(ilmap_resolver_create(map, symbols, &resolver));
	struct reader readers[6];
	for (size_t i = 0; i < COUNT_OF(readers); i++) {
		readers[i] = (struct reader){.map = map, .resolver = resolver};
		assert_int_equal(pthread_create(&readers[i].thread, NULL, resolve_everything, &readers[i]), 0);
	}
	for (size_t i = 0; i < COUNT_OF(readers); i++)
		pthread_join(readers[i].thread, NULL);
	for (size_t i = 0; i < COUNT_OF(readers); i++) {
		assert_int_equal(readers[i].right, ilmap_version_count(map));
		assert_true(readers[i].lines > 100 && readers[i].lines == readers[0].lines);
	}
	ilmap_resolver_destroy(resolver);
	ilmap_symbols_destroy(symbols);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_monitor_sees_progress_and_can_stop_or_cancel),
		cmocka_unit_test(fields_past_the_size_of_the_options_are_not_read),
		cmocka_unit_test(a_descriptor_is_read_from_its_position),
		cmocka_unit_test(an_il_offset_gives_all_its_ranges),
		cmocka_unit_test(threads_share_a_map_and_a_resolver_from_their_first_use),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
