#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "parsers/ctf/metadata.h"
#include "parsers/ctf/names.h"
#include "parsers/ctf/wire.h"

static const char text[] = "/* CTF 1.8 */\n"
			   "typealias integer { size = 32; align = 32; signed = false; } := unsigned long;\n"
			   "trace {\n\tuuid = \"00010203-0405-0607-0809-0a0b0c0d0eff\";\n};\n"
			   "env {\n\tdomain = \"ust\";\n};\n"
			   "clock {\n\tfreq = 1000; /* offset is */\n\toffset = -5;\n};\n";

enum {
	PACKET_SIZE = 128,
	HEADER_SIZE = 37,
};

static void wrap(struct writer *out)
{
	for (size_t done = 0, size; done < strlen(text); done += size) {
		uint8_t packet[PACKET_SIZE] = {[35] = 1, [36] = 8};
		size = MIN_OF(strlen(text) - done, PACKET_SIZE - HEADER_SIZE);
		store_u32(packet, 0x75d11d57);
		store_u32(packet + 24, (uint32_t)(HEADER_SIZE + size) * 8);
		store_u32(packet + 28, PACKET_SIZE * 8);
		memcpy(packet + HEADER_SIZE, text + done, size);
		write_bytes(out, packet, sizeof(packet));
	}
}

static void metadata_is_unwrapped_or_found_cut(UNUSED void **state)
{
	CLEANUP(writer_deinit) struct writer file = {0};
	wrap(&file);
	size_t whole =
		file.bytes.count - PACKET_SIZE + HEADER_SIZE + strlen(text) % (PACKET_SIZE - HEADER_SIZE);
	for (size_t size = sizeof(uint32_t); size <= file.bytes.count; size++) {
		CLEANUP(arena_deinit) struct arena arena = {0};
		struct ctf_metadata metadata;
		CLEANUP(error_destroyp)
		struct ilmap_error *err =
			ctf_metadata_parse(cursor_over(file.bytes.items, size), &arena, &metadata);
		assert_int_equal(err != NULL, size < whole);
		if (err) {
			assert_non_null(strstr(err->message, "cut short"));
			continue;
		}
		assert_string_equal(metadata.text, text);
		assert_int_equal(metadata.domain, CTF_DOMAIN_USER);
		assert_int_equal(metadata.uuid[15], 0xff);
		assert_int_equal(metadata.layout.long_size, 4);
		assert_int_equal(metadata.ticks_per_second, 1000);
		assert_true(metadata.clock_offset == -5);
	}
}

static void a_name_matches_whole_or_with_a_version(UNUSED void **state)
{
	assert_int_equal(ctf_identify_event("DotNETRuntime:MethodLoad").id, 141);
	assert_int_equal(ctf_identify_event("DotNETRuntime:MethodLoadVerbose_V2").id, 143);
	assert_int_equal(ctf_identify_event("DotNETRuntimeRundown:MethodDCEndILToNativeMap_V1").id, 150);
	assert_int_equal(ctf_identify_event("DotNETRuntimeRundown:MethodDCEnd").provider, PROVIDER_RUNDOWN);
	assert_int_equal(ctf_identify_event("DotNETRuntime:AssemblyLoadStart").provider, PROVIDER_OTHER);
	assert_int_equal(ctf_identify_event("DotNETRuntime:R2RGetEntryPointStart").provider, PROVIDER_OTHER);
}

static void only_a_whole_message_is_taken(UNUSED void **state)
{
	CLEANUP(writer_deinit) struct writer out = {0};
	size_t begun = wire_begin(&out, &(struct wire_message){.ticks = 1, .thread = 2, .pid = 3, .id = 4});
	write_text(&out, "payload");
	wire_end(&out, begun);
	struct wire_message message;
	for (size_t size = 0; size < out.bytes.count; size++) {
		struct cursor cut = cursor_over(out.bytes.items, size);
		assert_false(wire_next(&cut, &message));
		assert_int_equal(cursor_left(&cut), size);
	}
	struct cursor c = cursor_over(out.bytes.items, out.bytes.count);
	assert_true(wire_next(&c, &message));
	assert_true(message.ticks == 1 && message.thread == 2 && message.pid == 3 && message.id == 4);
	assert_memory_equal(message.payload.pos, "payload", strlen("payload"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(metadata_is_unwrapped_or_found_cut),
		cmocka_unit_test(a_name_matches_whole_or_with_a_version),
		cmocka_unit_test(only_a_whole_message_is_taken),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
