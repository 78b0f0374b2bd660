// Fails each allocation of a job in turn. The job must then end in ILMAP_ERROR_NO_MEMORY, or in the same output
// as without the failure; under ASan, it must also leak nothing. The linker routes the calls here.
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <ilmap/ilmap.h>
#include <jansson.h>
#include <stdio.h>

#include "consumer/tables/tables.h"

static size_t allocations, failing;

static bool must_fail(void)
{
	if (++allocations != failing)
		return false;
	errno = ENOMEM;
	return true;
}

#define WRAP(type, name, parameters, arguments, failure)                                                       \
	type __real_##name parameters;                                                                         \
	type __wrap_##name parameters;                                                                         \
	type __wrap_##name parameters                                                                          \
	{                                                                                                      \
		return must_fail() ? failure : __real_##name arguments;                                        \
	}
// clang-format off
WRAP(void *, malloc, (size_t size), (size), NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), NULL)
WRAP(void *, realloc, (void *old, size_t size), (old, size), NULL)
WRAP(void *, reallocarray, (void *old, size_t count, size_t size), (old, count, size), NULL)
WRAP(int, posix_memalign, (void **ret, size_t alignment, size_t size), (ret, alignment, size), ENOMEM)
WRAP(char *, strdup, (const char *text), (text), NULL)
WRAP(char *, strndup, (const char *text, size_t length), (text, length), NULL)
WRAP(int, vasprintf, (char **ret, const char *format, va_list arguments), (ret, format, arguments), -1)
// clang-format on

DEFINE_GUARD(struct ilmap_stream, ilmap_stream_destroy)
DEFINE_GUARD(struct ilmap_symbols, ilmap_symbols_destroy)
DEFINE_GUARD(struct ilmap_resolver, ilmap_resolver_destroy)
DEFINE_GUARD(struct ilmap_profile, ilmap_profile_close)

typedef struct ilmap_error *job_function(const void *input, int fd);

static void fail_each_allocation(job_function *job, const void *input)
{
	int fd = scratch_fd();
	failing = allocations = 0;
	succeed(job(input, fd));
	size_t total = allocations, errors = 0;
	CLEANUP(array_deinit) struct bytes expected = bytes_of_fd(fd);
	assert_true(expected.count > 0);
	for (size_t turn = 1; turn <= total; turn++) {
		fd = scratch_fd();
		allocations = 0;
		failing = turn;
		CLEANUP(error_destroyp) struct ilmap_error *err = job(input, fd);
		failing = 0;
		CLEANUP(array_deinit) struct bytes output = bytes_of_fd(fd);
		if (err && err->code != ERROR_NO_MEMORY)
			fail_msg("allocation %zu: %s", turn, err->message);
		if (!err &&
		    (output.count != expected.count || memcmp(output.items, expected.items, output.count) != 0))
			fail_msg("allocation %zu changed the output", turn);
		errors += err != NULL;
	}
	assert_true(errors > total / 2);
}

static const struct ilmap_open_options one_thread = {.size = sizeof(one_thread), .threads = 1};

// Rows of `jsonl` go through jansson only to be escaped, which keeps the allocations, and so the turns, few.
static struct ilmap_error *dump_lines(const struct ilmap *map, struct ilmap_resolver *resolver, int fd)
{
	struct ilmap_dump_options options = {
		.size = sizeof(options), .lines = true, .threads = 1, .resolver = resolver};
	return ilmap_dump(map, &options, fd);
}

static struct ilmap_error *open_and_dump(const void *path, int fd)
{
	CLEANUP(ilmap_closep) struct ilmap *map = NULL;
	TRY(ilmap_open(path, &one_thread, &map));
	return dump_lines(map, NULL, fd);
}

static struct ilmap_error *stream_and_dump(const void *input, int fd)
{
	const struct bytes *trace = input;
	CLEANUP(ilmap_stream_destroyp) struct ilmap_stream *stream = NULL;
	TRY(ilmap_stream_create(&(struct ilmap_stream_options){.size = sizeof(struct ilmap_stream_options),
							       .forget_after_ns = 1},
				&stream));
	TRY(ilmap_stream_feed(stream, trace->items, trace->count));
	TRY(ilmap_stream_finish(stream));
	return ilmap_dump(ilmap_stream_tables(stream),
			  &(struct ilmap_dump_options){.size = sizeof(struct ilmap_dump_options), .threads = 1},
			  fd);
}

static struct ilmap_error *resolver_for(const struct ilmap *map, const char *path,
					struct ilmap_symbols **symbols, struct ilmap_resolver **ret)
{
	struct ilmap_symbols_options options = {
		.size = sizeof(options), .trace_path = path, .forbid_recorded_paths = true};
	TRY(ilmap_symbols_create(&options, symbols));
	return ilmap_resolver_create(map, *symbols, ret);
}

static struct ilmap_error *resolve_and_export(const void *path, int fd)
{
	CLEANUP(ilmap_closep) struct ilmap *map = NULL;
	CLEANUP(ilmap_symbols_destroyp) struct ilmap_symbols *symbols = NULL;
	CLEANUP(ilmap_resolver_destroyp) struct ilmap_resolver *resolver = NULL;
	TRY(ilmap_open(path, &one_thread, &map));
	TRY(resolver_for(map, path, &symbols, &resolver));
	struct ilmap_query queries[8];
	for (size_t i = 0; i < COUNT_OF(queries); i++)
		queries[i] = (struct ilmap_query){
			.address = ilmap_version_at(map, ilmap_version_count(map) - 1 - i)->start + 20};
	struct ilmap_answer_options options = {.size = sizeof(options), .json = true, .threads = 1};
	struct ilmap_answer_totals totals;
	TRY(ilmap_answer_queries(map, resolver, &options, queries, COUNT_OF(queries), fd, &totals));
	TRY(dump_lines(map, resolver, fd));
	return ilmap_export(
		map, resolver,
		&(struct ilmap_export_options){.size = sizeof(struct ilmap_export_options), .threads = 1}, fd,
		NULL);
}

static struct ilmap_error *find_embedded_line(const void *folder, int fd)
{
	const struct ilmap_source_map moved = {"/src/source_lines", "sources"};
	struct ilmap_symbols_options options = {.size = sizeof(options),
						.folders = (const char *const[]){folder},
						.folder_count = 1,
						.source_maps = &moved,
						.source_map_count = 1,
						.il_map_path = TEST_DATA "/rejit/orders.il-map.json"};
	CLEANUP(ilmap_symbols_destroyp) struct ilmap_symbols *symbols = NULL;
	TRY(ilmap_symbols_create(&options, &symbols));
	const struct ilmap_module module = {.pdb_id = "725782765b244d0581ab0a69490a74ef",
					    .path = "source_lines.dll"};
	struct ilmap_line line;
	enum ilmap_no_line no_line;
	TRY(ilmap_symbols_find_line(symbols, &module, 0x06000001, 0, &line, &no_line));
	assert_non_null(line.url);
	dprintf(fd, "%s:%u %s", line.file, line.line, line.url);
	return NULL;
}

static struct ilmap_error *symbolicate_log(const void *folder, int fd)
{
	struct ilmap_symbols_options options = {
		.size = sizeof(options), .folders = (const char *const[]){folder}, .folder_count = 1};
	CLEANUP(ilmap_symbols_destroyp) struct ilmap_symbols *symbols = NULL;
	TRY(ilmap_symbols_create(&options, &symbols));
	CLEANUP(closep) int log = open(TEST_DATA "/precompiled/ledger.log", O_RDONLY | O_CLOEXEC);
	return ilmap_symbolicate(symbols, NULL, log, fd);
}

static struct ilmap_error *open_profile(const char *path, struct ilmap_profile **ret)
{
	struct ilmap_profile_options options = {
		.size = sizeof(options), .event = ILMAP_PROFILE_EXCEPTION, .open = &one_thread};
	return ilmap_profile_open(path, &options, ret);
}

static struct ilmap_error *write_profile(const struct ilmap_profile *profile, enum ilmap_profile_format format,
					 int fd)
{
	struct ilmap_profile_write_options options = {
		.size = sizeof(options), .format = format, .method = "*ThreeDeep"};
	return ilmap_profile_write(profile, &options, fd);
}

static struct ilmap_error *open_and_write_profile(const void *path, int fd)
{
	CLEANUP(ilmap_profile_closep) struct ilmap_profile *profile = NULL;
	TRY(open_profile(path, &profile));
	return write_profile(profile, ILMAP_PROFILE_TOP, fd);
}

static struct ilmap_error *write_other_formats(const void *profile, int fd)
{
	for (enum ilmap_profile_format format = ILMAP_PROFILE_TOP + 1; format <= ILMAP_PROFILE_FLAMEGRAPH;
	     format++)
		TRY(write_profile(profile, format, fd));
	return NULL;
}

static void opening_a_trace(void **state UNUSED)
{
	fail_each_allocation(open_and_dump, TEST_DATA "/rejit/orders-net6.nettrace.zst");
	fail_each_allocation(open_and_dump, TEST_DATA "/inlines/shapes-net8.nettrace.zst");
}

static void streaming_and_reading_a_dump(void **state UNUSED)
{
	CLEANUP(array_deinit) struct bytes trace = bytes_of_file(TEST_DATA "/shop/shop-killed.nettrace");
	fail_each_allocation(stream_and_dump, &trace);
	CLEANUP(closep) int dump = scratch_fd();
	succeed(stream_and_dump(&trace, dump));
	char path[64];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", dump);
	fail_each_allocation(open_and_dump, path);
}

static void resolving_and_exporting(void **state UNUSED)
{
	fail_each_allocation(resolve_and_export, TEST_DATA "/shop/shop-killed.nettrace");
}

static void finding_lines_without_a_trace(void **state UNUSED)
{
	fail_each_allocation(find_embedded_line, TEST_DATA "/embedded");
	fail_each_allocation(symbolicate_log, TEST_DATA "/precompiled");
}

static void profiling(void **state UNUSED)
{
	const char *path = TEST_DATA "/inlines/shapes-net8.nettrace.zst";
	fail_each_allocation(open_and_write_profile, path);
	CLEANUP(ilmap_profile_closep) struct ilmap_profile *profile = NULL;
	succeed(open_profile(path, &profile));
	fail_each_allocation(write_other_formats, profile);
}

int main(void)
{
	json_set_alloc_funcs(__wrap_malloc, free);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(opening_a_trace),
		cmocka_unit_test(streaming_and_reading_a_dump),
		cmocka_unit_test(resolving_and_exporting),
		cmocka_unit_test(finding_lines_without_a_trace),
		cmocka_unit_test(profiling),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
