// Everything that the library itself reads of an LTTng trace: metadata, packet headers and the worker's output.
#include "parsers/ctf/metadata.h"
#include "parsers/ctf/rewrite.h"
#include "parsers/ctf/wire.h"
#include "tests/fuzz/target.h"

static void read_metadata(const uint8_t *bytes, size_t size)
{
	CLEANUP(arena_deinit) struct arena arena = {0};
	CLEANUP(writer_deinit) struct writer widened = {0};
	struct ctf_metadata metadata;
	CLEANUP(error_destroyp)
	struct ilmap_error *err = ctf_metadata_parse(cursor_over(bytes, size), &arena, &metadata);
	if (!err)
		ctf_rewrite_metadata(metadata.text, size, &widened);
}

static void read_packet(const uint8_t *bytes, size_t size)
{
	const uint8_t *uuid = ctf_stream_uuid(bytes, size);
	const struct ctf_layout layout = {
		.has_instance = size & 1, .has_sequence = size & 2, .long_size = size & 4 ? 4 : 8};
	struct ctf_packet packet;
	if (uuid && ctf_packet_parse(cursor_over(bytes, size), &layout, uuid, &packet) == CTF_PACKET_OK &&
	    packet.size < packet.header_size)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (ctf_is_metadata(data, size))
		read_metadata(data, size);
	if (ctf_is_stream(data, size))
		read_packet(data, size);
	struct cursor output = cursor_over(data, size);
	for (struct wire_message message; wire_next(&output, &message);)
		continue;
	return 0;
}
