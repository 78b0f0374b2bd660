// The step from (module, token, IL offset) to a line, without a trace.
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"
#include "consumer/symbols/files/file_view.h"
#include "consumer/symbols/files/store.h"

#include <cmocka.h>

#define SHAPES TEST_DATA "/inlines/shapes"
#define SHAPES_ID "0d6952fc300f4cad867566f9c3f7b62d"

// From shapes-net10.inlines.tsv: Shapes.Inner calls Marks.Here at this offset and line.
enum {
	INNER = 0x06000005,
	INNER_OFFSET = 12,
	INNER_LINE = 25,
	METHOD_COUNT = 20,
};

static const struct ilmap_module shapes = {.pdb_id = SHAPES_ID, .path = SHAPES ".dll"};

static struct ilmap_symbols *create(struct ilmap_symbols_options options)
{
	struct ilmap_symbols *symbols;
	options.size = sizeof(options);
	assert_null(ilmap_symbols_create(&options, &symbols));
	return symbols;
}

static enum ilmap_no_line find_inner(struct ilmap_symbols *symbols, const struct ilmap_module *module)
{
	struct ilmap_line line;
	enum ilmap_no_line no_line;
	assert_null(ilmap_symbols_find_line(symbols, module, INNER, INNER_OFFSET, &line, &no_line));
	assert_int_equal(line.line, no_line ? 0 : INNER_LINE);
	return no_line;
}

static struct bytes read_file(const char *path)
{
	CLEANUP(closep) int fd = -1;
	uint64_t size;
	struct bytes bytes = {0};
	assert_null(file_open_regular(path, &fd, &size));
	assert_true(ARRAY_RESERVE(&bytes, size));
	assert_null(file_read_at(fd, bytes.items, size, 0, &bytes.count));
	return bytes;
}

static void recorded_paths_can_be_forbidden(UNUSED void **state)
{
	for (int forbid = 0; forbid < 2; forbid++) {
		struct ilmap_symbols *symbols =
			create((struct ilmap_symbols_options){.forbid_recorded_paths = forbid});
		const char *type, *name;
		assert_int_equal(find_inner(symbols, &shapes),
				 forbid ? ILMAP_NO_LINE_PDB_NOT_FOUND : ILMAP_HAS_LINE);
		assert_null(ilmap_symbols_find_name(symbols, &shapes, INNER, &type, &name));
		assert_string_equal(name ? name : "none", forbid ? "none" : "Inner");
		ilmap_symbols_destroy(symbols);
	}
}

static void given_bytes_serve_after_a_failed_search(UNUSED void **state)
{
	struct ilmap_symbols *symbols = create((struct ilmap_symbols_options){.forbid_recorded_paths = true});
	struct bytes pdb = read_file(SHAPES ".pdb");
	assert_int_equal(find_inner(symbols, &shapes), ILMAP_NO_LINE_PDB_NOT_FOUND);
	assert_null(ilmap_symbols_add_pdb(symbols, pdb.items, pdb.count));
	array_deinit(&pdb);
	assert_int_equal(find_inner(symbols, &shapes), ILMAP_HAS_LINE);
	struct ilmap_module other = shapes;
	other.pdb_id[0] = '1';
	assert_int_equal(find_inner(symbols, &other), ILMAP_NO_LINE_PDB_NOT_FOUND);
	ilmap_symbols_destroy(symbols);
}

static void an_id_alone_finds_the_pdb(UNUSED void **state)
{
	const char *folder = TEST_DATA;
	struct ilmap_symbols *symbols =
		create((struct ilmap_symbols_options){.folders = &folder, .folder_count = 1});
	assert_int_equal(
		find_inner(symbols, &(struct ilmap_module){.pdb_id = "0D6952FC300F4CAD867566F9C3F7B62D"}),
		ILMAP_HAS_LINE);
	assert_int_equal(find_inner(symbols, &(struct ilmap_module){0}), ILMAP_NO_LINE_NO_PDB_ID);
	ilmap_symbols_destroy(symbols);
}

static void what_the_method_lacks_has_no_line(UNUSED void **state)
{
	static const struct {
		uint32_t token, offset;
		enum ilmap_no_line no_line;
	} cases[] = {
		{INNER, 5000, ILMAP_NO_LINE_NO_SEQUENCE_POINT},
		{INNER, (uint32_t)ILMAP_IL_EPILOG, ILMAP_NO_LINE_NO_IL_OFFSET},
		{0x06000000, 0, ILMAP_NO_LINE_NO_SEQUENCE_POINT},
		{0x06ffffff, 0, ILMAP_NO_LINE_NO_SEQUENCE_POINT},
		{0x02000005, 0, ILMAP_NO_LINE_NO_SEQUENCE_POINT},
	};
	struct ilmap_symbols *symbols = create((struct ilmap_symbols_options){0});
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct ilmap_line line;
		enum ilmap_no_line no_line;
		assert_null(ilmap_symbols_find_line(symbols, &shapes, cases[i].token, cases[i].offset, &line,
						    &no_line));
		assert_int_equal(no_line, cases[i].no_line);
		assert_null(line.file);
	}
	ilmap_symbols_destroy(symbols);
}

static void *ask_for_inner(void *symbols)
{
	struct ilmap_line line;
	enum ilmap_no_line no_line;
	error_destroy(ilmap_symbols_find_line(symbols, &shapes, INNER, INNER_OFFSET, &line, &no_line));
	return (void *)line.file;
}

static void racing_threads_get_the_same_line(UNUSED void **state)
{
	for (int round = 0; round < 20; round++) {
		struct ilmap_symbols *symbols = create((struct ilmap_symbols_options){0});
		pthread_t threads[4];
		void *files[COUNT_OF(threads)];
		for (size_t i = 0; i < COUNT_OF(threads); i++)
			assert_int_equal(pthread_create(&threads[i], NULL, ask_for_inner, symbols), 0);
		for (size_t i = 0; i < COUNT_OF(threads); i++) {
			pthread_join(threads[i], &files[i]);
			assert_ptr_equal(files[i], files[0]);
		}
		assert_string_equal(files[0], "/src/shapes/Shapes.cs");
		ilmap_symbols_destroy(symbols);
	}
}

static void a_file_that_shrinks_fails_only_new_reads(UNUSED void **state)
{
	char path[] = "/tmp/ilmap-view-XXXXXX";
	CLEANUP(closep) int fd = mkstemp(path);
	assert_int_equal(pwrite(fd, "last", 4, MIB), 4);
	struct view view;
	assert_null(file_view_open(path, &view));
	assert_memory_equal(view_read(view, MIB, 4).pos, "last", 4);
	assert_int_equal(ftruncate(fd, 0), 0);
	assert_true(view_read(view, 0, 4).overrun);
	assert_memory_equal(view_read(view, MIB, 4).pos, "last", 4);
	file_view_close(&view);
	unlink(path);
}

static void damaged_pdbs_are_refused_or_stay_in_bounds(UNUSED void **state)
{
	CLEANUP(array_deinit) struct bytes pdb = read_file(SHAPES ".pdb");
	unsigned seed = 1, refused = 0, damaged = 0;
	for (int round = 0; round < 2000; round++) {
		struct ilmap_symbols *symbols =
			create((struct ilmap_symbols_options){.forbid_recorded_paths = true});
		uint8_t *byte = &pdb.items[(size_t)rand_r(&seed) % pdb.count], original = *byte;
		*byte = (uint8_t)rand_r(&seed);
		CLEANUP(error_destroyp)
		struct ilmap_error *err = ilmap_symbols_add_pdb(symbols, pdb.items, pdb.count);
		*byte = original;
		refused += err != NULL;
		for (uint32_t row = 1; row <= METHOD_COUNT; row++) {
			struct ilmap_line line;
			enum ilmap_no_line no_line;
			assert_null(ilmap_symbols_find_line(symbols, &shapes, token_of(TABLE_METHOD_DEF, row),
							    0, &line, &no_line));
			assert_int_equal(no_line == ILMAP_HAS_LINE, line.file != NULL);
			damaged += no_line == ILMAP_NO_LINE_DAMAGED_PDB;
		}
		ilmap_symbols_destroy(symbols);
	}
	assert_true(refused && damaged);
}

// The examples of ECMA-335 II.23.2.
static void compressed_integers(UNUSED void **state)
{
	static const uint8_t plain[] = {0x03, 0x7f, 0x80, 0x80, 0xae, 0x57, 0xc0, 0,
					0x40, 0,    0xdf, 0xff, 0xff, 0xff, 0xe0};
	static const uint32_t plain_values[] = {0x03, 0x7f, 0x80, 0x2e57, 0x4000, 0x1fffffff};
	static const uint8_t rotated[] = {0x06, 0x7b, 0x80, 0x80, 0x01, 0xc0, 0,   0x40,
					  0,	0x80, 0x01, 0xc0, 0,	0,    0x01};
	static const int32_t rotated_values[] = {3, -3, 64, -64, 8192, -8192, -268435456};
	struct cursor c = cursor_over(plain, sizeof(plain));
	for (size_t i = 0; i < COUNT_OF(plain_values); i++)
		assert_int_equal(cursor_compressed(&c), plain_values[i]);
	cursor_compressed(&c);
	assert_true(c.overrun);
	c = cursor_over(rotated, sizeof(rotated));
	for (size_t i = 0; i < COUNT_OF(rotated_values); i++)
		assert_int_equal(cursor_compressed_signed(&c), rotated_values[i]);
}

static void source_maps_move_whole_folders(UNUSED void **state)
{
	static const char *const cases[][4] = {
		{"/src/shop", "/home/me", "/src/shop/a/Cart.cs", "/home/me/a/Cart.cs"},
		{"/src/shop/", "/home/me/", "/src/shop/Cart.cs", "/home/me/Cart.cs"},
		{"/src/shop", "/home/me", "/src/shopping/Cart.cs", "/src/shopping/Cart.cs"},
		{"/src/shop", "/home/me", "/SRC/shop/Cart.cs", "/SRC/shop/Cart.cs"},
		{"/src/shop", "/", "/src/shop/Cart.cs", "/Cart.cs"},
		{"/", "/mnt", "/src/Cart.cs", "/mnt/src/Cart.cs"},
		{"/_", "", "/_/src/Cart.cs", "src/Cart.cs"},
		{"c:/Work", "/home/me", "C:\\work\\a\\Cart.cs", "/home/me/a/Cart.cs"},
		{"/src", "D:\\me\\", "/src/a/Cart.cs", "D:\\me\\a\\Cart.cs"},
		{"/src/shop/Cart.cs/more", "/x", "/src/shop/Cart.cs", "/src/shop/Cart.cs"},
	};
	CLEANUP(arena_deinit) struct arena arena = {0};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct ilmap_source_map map = {.from = cases[i][0], .to = cases[i][1]};
		assert_string_equal(source_path_moved((struct source_maps){&map, 1}, &arena, cases[i][2]),
				    cases[i][3]);
	}
}

static void source_link_takes_the_longest_pattern(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{"C:\\src\\a b\\C#.cs", "https://example.com/all/a%20b/C%23.cs"},
		{"c:\\SRC\\lib\\X.cs", "https://example.com/lib?path=X.cs&raw"},
		{"C:\\src\\One.cs", "https://example.com/one"},
		{"C:\\src\\One.csx", "https://example.com/all/One.csx"},
		{"D:\\src\\One.cs", "none"},
	};
	json_auto_t *link = json_pack("{s{ss ss ss}}", "documents", "C:\\src\\*", "https://example.com/all/*",
				      "C:\\src\\lib\\*", "https://example.com/lib?path=*&raw",
				      "C:\\src\\One.cs", "https://example.com/one");
	CLEANUP(arena_deinit) struct arena arena = {0};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		const char *url;
		assert_true(source_path_url(link, &arena, cases[i][0], &url));
		assert_string_equal(url ? url : "none", cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(recorded_paths_can_be_forbidden),
		cmocka_unit_test(given_bytes_serve_after_a_failed_search),
		cmocka_unit_test(an_id_alone_finds_the_pdb),
		cmocka_unit_test(what_the_method_lacks_has_no_line),
		cmocka_unit_test(racing_threads_get_the_same_line),
		cmocka_unit_test(a_file_that_shrinks_fails_only_new_reads),
		cmocka_unit_test(damaged_pdbs_are_refused_or_stay_in_bounds),
		cmocka_unit_test(compressed_integers),
		cmocka_unit_test(source_maps_move_whole_folders),
		cmocka_unit_test(source_link_takes_the_longest_pattern),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
