// The calls that list an image's code, on the arm64 recording, and the integers of the image format.
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <ilmap/ilmap.h>

#include "consumer/symbols/files/dlls.h"
#include "consumer/symbols/precompiled/precompiled.h"
#include "parsers/image/r2r_native.h"

#define TRACE TEST_DATA "/precompiled/ledger-arm64.nettrace.zst"

enum {
	THREADS = 4,
	INSTRUCTION_SIZE = 4,
	MAX_ADDRESSES = 0x4000,
};

struct fixture {
	struct ilmap *map;
	struct ilmap_symbols *symbols;
	struct ilmap_resolver *resolver;
	const struct ilmap_module *module;
};

static const struct ilmap_module *module_at(const struct ilmap *map, const char *path)
{
	const struct ilmap_module *module;
	for (size_t i = 0; (module = ilmap_module_at(map, i)) && strcmp(module->path, path) != 0;)
		i++;
	assert_non_null(module);
	return module;
}

static int set_up(void **state)
{
	struct fixture *f = *state = test_calloc(1, sizeof(*f));
	const struct ilmap_symbols_options options = {
		.size = sizeof(options), .trace_path = TRACE, .forbid_recorded_paths = true};
	assert_null(ilmap_open(TRACE, NULL, &f->map));
	assert_null(ilmap_symbols_create(&options, &f->symbols));
	assert_null(ilmap_resolver_create(f->map, f->symbols, &f->resolver));
	f->module = module_at(f->map, "/srv/ledger/ledger.dll");
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;
	ilmap_resolver_destroy(f->resolver);
	ilmap_symbols_destroy(f->symbols);
	ilmap_close(f->map);
	test_free(f);
	return 0;
}

static const struct ilmap_version *first_listed(const struct fixture *f)
{
	const struct ilmap_version *version;
	for (size_t i = 0; (version = ilmap_version_at(f->map, i)); i++)
		if (version->module == f->module && version->kind == ILMAP_KIND_PRECOMPILED)
			break;
	assert_non_null(version);
	return version;
}

static void image_has_its_file_or_a_reason(void **state)
{
	struct fixture *f = *state;
	const struct ilmap_image *image;
	assert_null(ilmap_resolve_image(f->resolver, f->module, &image));
	assert_null(image->no_image);
	assert_string_equal(image->detail, TEST_DATA "/precompiled/ledger.dll");
	assert_int_equal(image->base % 0x10000, 0);
	assert_in_range(first_listed(f)->start, image->base, image->base + image->size);

	assert_null(ilmap_resolve_image(f->resolver, module_at(f->map, "/srv/ledger/System.Linq.dll"), &image));
	assert_string_equal(image->no_image, "image_not_found");
	assert_string_equal(image->detail, "/srv/ledger/System.Linq.dll was not found");
}

static void unlisted_code_is_what_only_the_resolver_finds(void **state)
{
	struct fixture *f = *state;
	const struct ilmap_version *const *versions;
	size_t count, never_ran = 0;
	assert_null(ilmap_resolve_unlisted(f->resolver, f->module->process, &versions, &count));
	for (size_t i = 0; i < count; i++) {
		const struct ilmap_query query = {.address = versions[i]->start + versions[i]->size - 1};
		struct ilmap_location location;
		assert_null(ilmap_lookup(f->map, &query, &location.answer));
		assert_null(location.answer.version);
		assert_null(ilmap_resolve(f->resolver, &query, &location));
		assert_ptr_equal(location.answer.version, versions[i]);
		assert_true(location.code->table->from_image);
		assert_true(!i || versions[i - 1]->start + versions[i - 1]->size <= versions[i]->start);
		never_ran += strcmp(versions[i]->name, "LogLiveStack") == 0;
	}
	assert_int_equal(never_ran, 1);
}

static void a_mapping_gives_all_code_unless_events_disagree(void **state)
{
	struct fixture *f = *state;
	struct precompiled *precompiled = resolver_precompiled(f->resolver);
	const struct ilmap_version *listed = first_listed(f);
	struct view code;
	struct dll_list dlls;
	assert_null(precompiled_code(precompiled, listed, &code));
	assert_int_equal(code.size, listed->size);
	assert_null(symbols_dlls_of(f->symbols, f->module, &dlls));
	uint64_t offset = (uint64_t)(code.bytes - dlls.items[0]->pe.file.bytes);

	struct mapped_image mapped;
	assert_null(precompiled_mapped(precompiled, f->module->process, f->module->path, listed->start, offset,
				       &mapped));
	size_t same = 0;
	for (size_t i = 0; i < mapped.count; i++)
		same += mapped.versions[i]->start == listed->start &&
			mapped.versions[i]->token == listed->token;
	assert_int_equal(same, 1);
	assert_null(precompiled_mapped(precompiled, f->module->process, f->module->path,
				       listed->start + INSTRUCTION_SIZE, offset, &mapped));
	assert_int_equal(mapped.count, 0);
}

struct sweep {
	struct ilmap_resolver *resolver;
	uint64_t start;
	size_t failures, found;
	const struct ilmap_span *spans[MAX_ADDRESSES / INSTRUCTION_SIZE];
};

static void *run_sweep(void *argument)
{
	struct sweep *sweep = argument;
	for (size_t i = 0; i < COUNT_OF(sweep->spans); i++) {
		struct ilmap_location location;
		sweep->failures += !!ilmap_resolve(
			sweep->resolver, &(struct ilmap_query){.address = sweep->start + i * INSTRUCTION_SIZE},
			&location);
		sweep->spans[i] = location.span;
		sweep->found += !!location.span;
	}
	return NULL;
}

static void threads_get_the_same_answers(void **state)
{
	struct fixture *f = *state;
	struct sweep sweeps[THREADS];
	pthread_t threads[THREADS];
	for (size_t i = 0; i < THREADS; i++) {
		sweeps[i] = (struct sweep){.resolver = f->resolver,
					   .start = first_listed(f)->start - MAX_ADDRESSES / 4};
		assert_int_equal(pthread_create(&threads[i], NULL, run_sweep, &sweeps[i]), 0);
	}
	for (size_t i = 0; i < THREADS; i++) {
		assert_int_equal(pthread_join(threads[i], NULL), 0);
		assert_int_equal(sweeps[i].failures, 0);
		assert_true(sweeps[i].found > 1000);
		assert_memory_equal(sweeps[i].spans, sweeps[0].spans, sizeof(sweeps[0].spans));
	}
}

static void integers_of_every_width(UNUSED void **state)
{
	for (unsigned more = 0; more < NATIVE_MAX_INTEGER_SIZE; more++) {
		unsigned bits = more < 4 ? 7 * (more + 1) : 32, shift = more < 4 ? more + 1 : 8;
		int64_t half = INT64_C(1) << (bits - 1);
		const int64_t values[] = {-half, -1, 0, 1, half - 1};
		for (size_t i = 0; i < COUNT_OF(values); i++) {
			uint8_t bytes[sizeof(uint64_t)];
			store_u64(bytes, (uint64_t)values[i] << shift | ((1U << more) - 1));
			struct cursor whole = cursor_over(bytes, more + 1), again = whole,
				      cut = cursor_over(bytes, more);
			assert_int_equal(native_signed(&whole), values[i]);
			assert_int_equal(native_unsigned(&again), values[i] & (2 * half - 1));
			assert_false(whole.overrun || cursor_left(&whole));
			native_unsigned(&cut);
			assert_true(cut.overrun);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(image_has_its_file_or_a_reason, set_up, tear_down),
		cmocka_unit_test_setup_teardown(unlisted_code_is_what_only_the_resolver_finds, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_mapping_gives_all_code_unless_events_disagree, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(threads_get_the_same_answers, set_up, tear_down),
		cmocka_unit_test(integers_of_every_width),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
