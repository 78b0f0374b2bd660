#include "tests/unit/unit.h"

#include <ilmap/ilmap.h>
#include <zstd.h>

#include "base/cursor.h"
#include "base/text.h"
#include "consumer/tables/tables.h"
#include "parsers/nettrace/event_header.h"

DEFINE_GUARD(struct ilmap_stream, ilmap_stream_destroy)

static struct bytes unpacked(const char *path)
{
	CLEANUP(array_deinit) struct bytes packed = bytes_of_file(path);
	struct bytes bytes = {0};
	assert_true(ARRAY_RESERVE(&bytes, 16 * MIB));
	bytes.count = ZSTD_decompress(bytes.items, bytes.capacity, packed.items, packed.count);
	assert_false(ZSTD_isError(bytes.count));
	return bytes;
}

static struct bytes dump_of(const struct ilmap *map)
{
	int fd = scratch_fd();
	succeed(ilmap_dump(map, NULL, fd));
	return bytes_of_fd(fd);
}

static void count_change(void *context, enum ilmap_change change, const struct ilmap_version *version UNUSED)
{
	((size_t *)context)[change]++;
}

// A version that is alive in a stream's tables must be found there at its load.
static void look_up_latest(const struct ilmap *map)
{
	const struct ilmap_version *version = ilmap_version_at(map, ilmap_version_count(map) - 1);
	if (!version || !(version->flags & ILMAP_VERSION_LOAD_KNOWN))
		return;
	struct ilmap_query query = {
		.address = version->start, .time_ns = version->seen_ns, .flags = ILMAP_QUERY_TIME};
	struct ilmap_answer answer;
	succeed(ilmap_lookup(map, &query, &answer));
	assert_ptr_equal(answer.version, version);
}

static void check_stream_against_open(const char *path, size_t largest_feed)
{
	CLEANUP(array_deinit) struct bytes trace = unpacked(path);
	CLEANUP(ilmap_closep) struct ilmap *map = NULL;
	succeed(ilmap_open_memory(trace.items, trace.count, NULL, &map));

	size_t changes[ILMAP_CHANGE_REVIVE + 1] = {0}, tables = 0, ended = 0;
	struct ilmap_stream_options options = {
		.size = sizeof(options), .changed = count_change, .context = changes};
	CLEANUP(ilmap_stream_destroyp) struct ilmap_stream *stream = NULL;
	succeed(ilmap_stream_create(&options, &stream));
	int64_t until = ILMAP_NO_TIME;
	for (uint64_t seed = 3, done = 0, size; done < trace.count; done += size) {
		size = 1 + next_random(&seed) % largest_feed;
		size = MIN_OF(size, trace.count - done);
		succeed(ilmap_stream_feed(stream, trace.items + done, size));
		assert_true(ilmap_stream_complete_until(stream) >= until);
		until = ilmap_stream_complete_until(stream);
		look_up_latest(ilmap_stream_tables(stream));
	}
	assert_true(until > 0 && ilmap_version_count(ilmap_stream_tables(stream)) > 0);
	succeed(ilmap_stream_finish(stream));

	CLEANUP(array_deinit) struct bytes expected = dump_of(map);
	CLEANUP(array_deinit) struct bytes actual = dump_of(ilmap_stream_tables(stream));
	assert_same_bytes(actual, expected);
	ARRAY_FOREACH (version, &map->versions) {
		tables += (*version)->table != NULL;
		ended += (*version)->end != ILMAP_END_NONE;
	}
	assert_int_equal(changes[ILMAP_CHANGE_LOAD], map->versions.count);
	assert_int_equal(changes[ILMAP_CHANGE_TABLE], tables);
	assert_int_equal(changes[ILMAP_CHANGE_UNLOAD] - changes[ILMAP_CHANGE_REVIVE], ended);
}

static void a_stream_ends_as_its_file_does_however_it_is_split(void **state UNUSED)
{
	check_stream_against_open(TEST_DATA "/rejit/orders-net10.nettrace.zst", 7);
	check_stream_against_open(TEST_DATA "/truth/orchard-unload-net6.nettrace.zst", 3000);
	check_stream_against_open(TEST_DATA "/truth/orchard-killed-net10.nettrace.zst", 400000);
	check_stream_against_open(TEST_DATA "/inlines/shapes-net8.nettrace.zst", 3000);
}

// Writes event blocks, to follow the header and metadata of a real trace.
struct endless {
	struct bytes block;
	uint64_t offset, start_ticks;
	uint32_t sequence;
};

enum {
	LOAD = 1,
	UNLOAD,
	MAP,
	MODULE_LOAD,
	MODULE_UNLOAD,
	TICK_NS = 1000,
	BODY_SIZE = 64,
};

static void put(struct bytes *out, uint64_t value, size_t size)
{
	uint8_t bytes[sizeof(value)];
	store_u64(bytes, value);
	assert_true(ARRAY_APPEND(out, bytes, size));
}

static void put_varint(struct bytes *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		put(out, value | 0x80, 1);
	put(out, value, 1);
}

static void put_event(struct endless *out, uint32_t metadata_id, struct bytes *payload)
{
	struct bytes *block = &out->block;
	bool first = !block->count;
	put(block,
	    HEADER_METADATA_ID | HEADER_SORTED | HEADER_PAYLOAD_SIZE | (first ? HEADER_CAPTURE_THREAD : 0), 1);
	put_varint(block, metadata_id);
	if (first) {
		put_varint(block, out->sequence);
		put(block, 1, 2); // Thread 1, on processor 0.
	}
	out->sequence += metadata_id != 0;
	put_varint(block, first ? out->start_ticks + (uint64_t)out->sequence * TICK_NS : TICK_NS);
	put_varint(block, payload->count);
	assert_true(ARRAY_APPEND(block, payload->items, payload->count));
	array_deinit(payload);
}

static void feed_block(struct endless *out, struct ilmap_stream *stream, const char *name)
{
	const size_t block_header_size = 20;
	CLEANUP(array_deinit) struct bytes object = {0};
	put(&object, 0x010505, 3);
	put(&object, UINT64_C(0x200000002), 8);
	put(&object, strlen(name), 4);
	assert_true(ARRAY_APPEND(&object, name, strlen(name)));
	put(&object, 6, 1);
	put(&object, block_header_size + out->block.count, 4);
	put(&object, 0, -(out->offset + object.count) % 4);
	put(&object, block_header_size, 2);
	put(&object, 1, 2); // Headers are compressed.
	put(&object, 0, 8);
	put(&object, 0, 8);
	assert_true(ARRAY_APPEND(&object, out->block.items, out->block.count));
	put(&object, 6, 1);
	succeed(ilmap_stream_feed(stream, object.items, object.count));
	out->offset += object.count;
	array_deinit(&out->block);
}

static void begin_endless(struct endless *out, struct ilmap_stream *stream)
{
	const size_t header_size = 102, ticks_offset = 69;
	const uint32_t ids[] = {
		[LOAD] = 143, [UNLOAD] = 144, [MAP] = 190, [MODULE_LOAD] = 152, [MODULE_UNLOAD] = 153};
	CLEANUP(array_deinit) struct bytes real = bytes_of_file(TEST_DATA "/shop/shop.nettrace");
	succeed(ilmap_stream_feed(stream, real.items, header_size));
	*out = (struct endless){.offset = header_size, .start_ticks = load_u64(real.items + ticks_offset)};
	for (uint32_t id = LOAD; id < COUNT_OF(ids); id++) {
		struct bytes payload = {0};
		put(&payload, id, 4);
		assert_true(text_append_utf16(&payload, "Microsoft-Windows-DotNETRuntime"));
		put(&payload, ids[id], 4);
		put_event(out, 0, &payload);
	}
	feed_block(out, stream, "MetadataBlock");
}

static void put_method(struct endless *out, uint32_t event, uint64_t number, uint64_t module, uint32_t flags)
{
	struct bytes payload = {0};
	put(&payload, number, 8);
	put(&payload, module, 8);
	put(&payload, number * BODY_SIZE, 8);
	put(&payload, BODY_SIZE, 8); // With the token.
	put(&payload, flags, 4);
	assert_true(text_append_utf16(&payload, "Type") && text_append_utf16(&payload, "Name") &&
		    text_append_utf16(&payload, "void ()"));
	put_event(out, event, &payload);
}

static void put_map(struct endless *out, uint64_t number)
{
	struct bytes payload = {0};
	put(&payload, number, 8);
	put(&payload, 0, 8);
	put(&payload, 1 << 8, 3); // The extent, and one entry: the number as an IL offset, at native offset 0.
	put(&payload, number, 8);
	put(&payload, 0, 2);
	put_event(out, MAP, &payload);
}

static void put_module(struct endless *out, uint32_t event, uint64_t id)
{
	struct bytes payload = {0};
	put(&payload, id, 8);
	put(&payload, id, 8);
	put(&payload, 0, 8);
	assert_true(text_append_utf16(&payload, "/app/plugin.dll") && text_append_utf16(&payload, ""));
	put_event(out, event, &payload);
}

static const struct ilmap_version *version_of(const struct ilmap_stream *stream, uint64_t number)
{
	struct ilmap_answer answer;
	succeed(ilmap_lookup(ilmap_stream_tables(stream), &(struct ilmap_query){.address = number * BODY_SIZE},
			     &answer));
	assert_true(!answer.version || !answer.version->table || answer.il_offset == number);
	return answer.version;
}

static void an_endless_stream_takes_flat_memory(void **state UNUSED)
{
	enum {
		JITTED = 0x8,
		DYNAMIC = 0x9,
		ROUNDS = 1500,
		METHODS = 100,
		KEPT_ROUNDS = 10
	};
	struct ilmap_stream_options options = {.size = sizeof(options),
					       .forget_after_ns = (int64_t)KEPT_ROUNDS * 2 * METHODS * TICK_NS};
	CLEANUP(ilmap_stream_destroyp) struct ilmap_stream *stream = NULL;
	succeed(ilmap_stream_create(&options, &stream));
	struct endless out;
	begin_endless(&out, stream);
	put_module(&out, MODULE_LOAD, 1);
	put_method(&out, LOAD, 1, 1, JITTED);
	put_map(&out, 1);
	const struct ilmap *map = ilmap_stream_tables(stream);
	for (uint64_t round = 2; round < ROUNDS; round++) {
		put_module(&out, MODULE_LOAD, round);
		for (uint64_t number = round * METHODS; number < (round + 1) * METHODS; number++) {
			put_method(&out, LOAD, number, number % 2 ? 1 : round, number % 2 ? DYNAMIC : JITTED);
			// Feeds, and so moves, also fall between a load and its map.
			if (number % METHODS == 0)
				feed_block(&out, stream, "EventBlock");
			if (number % 2)
				put_method(&out, UNLOAD, number, 1, DYNAMIC);
			else
				put_map(&out, number);
		}
		put_module(&out, MODULE_UNLOAD, round);
		assert_string_equal(version_of(stream, 1)->module->path, "/app/plugin.dll");
		assert_true(round <= KEPT_ROUNDS + 1 ||
			    version_of(stream, (round - KEPT_ROUNDS + 1) * METHODS)->table);
		assert_in_range(map->code.reserved, 0, 8 * MIB);
		assert_in_range(map->modules.count, 1, ROUNDS / 3);
	}
	array_deinit(&out.block);
	assert_null(version_of(stream, (uint64_t)2 * METHODS));
	assert_int_equal(map->trace.orphan_maps, 0);
	assert_true(map->trace.filtered);
}

static void a_stream_of_something_else_fails_and_stays_failed(void **state UNUSED)
{
	static const char junk[200] = "junk";
	CLEANUP(ilmap_stream_destroyp) struct ilmap_stream *stream = NULL;
	succeed(ilmap_stream_create(NULL, &stream));
	CLEANUP(error_destroyp) struct ilmap_error *first = ilmap_stream_feed(stream, junk, sizeof(junk));
	CLEANUP(error_destroyp) struct ilmap_error *second = ilmap_stream_finish(stream);
	assert_true(first && first->code == ERROR_FORMAT);
	assert_true(second && second->code == ERROR_ARGUMENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stream_ends_as_its_file_does_however_it_is_split),
		cmocka_unit_test(an_endless_stream_takes_flat_memory),
		cmocka_unit_test(a_stream_of_something_else_fails_and_stays_failed),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
