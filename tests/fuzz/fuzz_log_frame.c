// Parses each frame of a log, and undoes the log's escapes.
#include "parsers/log_frame.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct cursor text = cursor_over(data, size);
	CLEANUP(writer_deinit) struct writer out = {0};
	for (const uint8_t *marker = data;
	     (marker = memchr(marker, LOG_FRAME_MARKER[0], (size_t)(text.end - marker))); marker++) {
		struct log_frame frame;
		if (!log_frame_parse(text, marker, &frame))
			continue;
		if (frame.place >= marker || frame.place_end - marker >= LOG_FRAME_REACH_ON)
			abort();
		log_frame_write_escaped(&frame, frame.module, &out);
	}
	CLEANUP(freep) uint8_t *plain = malloc(size + 1);
	if (plain && log_unescape(text, plain) > size)
		abort();
	return 0;
}
