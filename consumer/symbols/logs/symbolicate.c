// Copies a log through a window of fixed size, so that neither its length nor that of a line costs memory.
#include <errno.h>
#include <ilmap/symbolicate.h>

#include "base/text_decoder.h"
#include "consumer/options.h"
#include "consumer/symbols/logs/logged.h"

#define READ_SIZE (64 * KIB)
#define KEPT_SIZE (LOGGED_LOOK_BACK + LOG_FRAME_REACH_BACK + LOG_FRAME_REACH_ON)
// Large enough that moving what is kept takes no time to speak of.
#define WINDOW_SIZE (8 * KEPT_SIZE)

struct copy {
	struct logged logged;
	bool replace;
	struct text_decoder decoder;
	struct bytes piece, window;
	size_t written,
		searched; // Of the window: what has been passed on, and where the next marker may start.
	struct writer out;
};

static void copy_deinit(struct copy *copy)
{
	logged_deinit(&copy->logged);
	text_decoder_deinit(&copy->decoder);
	array_deinit(&copy->piece);
	array_deinit(&copy->window);
	writer_deinit(&copy->out);
}

static void pass_up_to(struct copy *copy, size_t end)
{
	if (end > copy->written) {
		write_bytes(&copy->out, copy->window.items + copy->written, end - copy->written);
		copy->written = end;
	}
}

static struct ilmap_error *rewrite_frame(struct copy *copy, const uint8_t *marker)
{
	const uint8_t *start = copy->window.items;
	struct log_frame frame;
	const char *line = NULL;
	if (log_frame_parse(cursor_over(start, copy->window.count), marker, &frame) && !frame.has_line)
		TRY(logged_line(&copy->logged, &frame, &line));
	if (line) {
		pass_up_to(copy, (size_t)((copy->replace ? frame.place : frame.place_end) - start));
		write_text(&copy->out, copy->replace ? "" : LOG_FRAME_BEFORE_PLACE);
		log_frame_write_escaped(&frame, line, &copy->out);
		copy->written = (size_t)(frame.place_end - start);
	}
	return NULL;
}

static size_t minus(size_t size, size_t part)
{
	return size - MIN_OF(size, part);
}

// Passes on whole lines, and all of an unfinished one but the end, which may yet become a frame.
static struct ilmap_error *advance(struct copy *copy, bool ended)
{
	const uint8_t *text = copy->window.items;
	size_t size = copy->window.count;
	const uint8_t *line_feed = memrchr(text + copy->written, '\n', size - copy->written);
	size_t whole = ended ? size : line_feed ? (size_t)(line_feed - text) + 1 : 0;
	size_t decided = MAX_OF(whole, minus(size, LOG_FRAME_REACH_ON));
	while (copy->searched < decided) {
		const uint8_t *marker = memmem(text + copy->searched, size - copy->searched, LOG_FRAME_MARKER,
					       strlen(LOG_FRAME_MARKER));
		if (!marker || marker >= text + decided) {
			copy->searched = decided;
		} else {
			TRY(rewrite_frame(copy, marker));
			copy->searched = (size_t)(marker - text) + 1;
		}
	}
	pass_up_to(copy, MAX_OF(whole, minus(decided, LOG_FRAME_REACH_BACK)));
	if (size > WINDOW_SIZE) {
		size_t dropped = size - KEPT_SIZE;
		memmove(copy->window.items, text + dropped, KEPT_SIZE);
		copy->window.count = KEPT_SIZE;
		copy->written -= dropped;
		copy->searched -= dropped;
	}
	return NULL;
}

struct ilmap_error *ilmap_symbolicate(struct ilmap_symbols *symbols,
				      const struct ilmap_symbolicate_options *given, int input, int output)
{
	const struct ilmap_symbolicate_options options = OPTIONS_FROM(struct ilmap_symbolicate_options, given);
	CLEANUP(copy_deinit) struct copy copy = {.logged.symbols = symbols, .replace = options.replace};
	if (!ARRAY_RESERVE(&copy.piece, READ_SIZE) || !ARRAY_RESERVE(&copy.window, READ_SIZE))
		return error_no_memory();
	for (ssize_t size = -1; size;) {
		size = read(input, copy.piece.items, READ_SIZE);
		if (size < 0 && errno == EINTR)
			continue;
		if (size < 0)
			return error_from_errno("cannot read the log");
		if (!text_decode(&copy.decoder, copy.piece.items, (size_t)size, &copy.window))
			return error_no_memory();
		TRY(advance(&copy, !size));
		TRY(writer_flush(&copy.out, output));
	}
	logged_report_misses(&copy.logged, &options);
	return NULL;
}
