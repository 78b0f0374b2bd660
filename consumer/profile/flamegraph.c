// One HTML page that needs no other file. The profile is JSON in a script element, which the page only parses.
#include "base/json.h"
#include "consumer/profile/ordered.h"
#include "flamegraph_page.h"

#define DATA_MARK "PROFILE_DATA"

// Without a "<", no text can end the element or open a comment in it.
static void write_script_string(struct writer *w, const char *text)
{
	if (!strchr(text, '<')) {
		write_json_string(w, text);
		return;
	}
	CLEANUP(writer_deinit) struct writer json = {0};
	write_json_string(&json, text);
	w->failed |= json.failed;
	ARRAY_FOREACH (byte, &json.bytes) {
		if (*byte == '<')
			write_text(w, "\\u003c");
		else
			write_bytes(w, byte, 1);
	}
}

// One letter for each label, which chooses its colour.
static void write_kinds(struct writer *w, const struct report *report, const struct ordered *ordered)
{
	static const char letters[] = {[FRAME_METHOD] = 'm', [FRAME_UNKNOWN] = 'u',  [FRAME_NATIVE] = 'x',
				       [FRAME_ROOT] = 'r',   [FRAME_EXTERNAL] = 'x', [FRAME_TYPE] = 't'};
	char *out = writer_room(w, ordered->label_count);
	if (!out)
		return;
	for (uint32_t i = 0; i < interned_count(&report->frames); i++) {
		const struct frame *frame = report_frame(report, i);
		out[ordered->label_of[i]] = (char)(frame->inlined ? 'i' : letters[frame->kind]);
	}
	writer_advance(w, out + ordered->label_count);
}

// Each stack is its weight, how many frames it shares with the one before, and the labels of the rest.
static struct ilmap_error *write_stacks(struct writer *w, const struct ordered *ordered, int fd)
{
	for (size_t i = 0; i < ordered->stack_count; i++) {
		struct stack stack = ordered->stacks[i].stack;
		size_t depth = i ? ordered_shared_depth(ordered, ordered->stacks[i - 1].stack, stack) : 0;
		write_text(w, i ? ",\n[" : "[");
		write_unsigned(w, ordered->stacks[i].weight);
		write_text(w, ",");
		write_unsigned(w, depth);
		for (; depth < stack.depth; depth++) {
			write_text(w, ",");
			write_unsigned(w, ordered->label_of[stack.frames[depth]]);
		}
		write_text(w, "]");
		TRY(writer_drain(w, fd));
	}
	return NULL;
}

struct ilmap_error *write_flamegraph(const struct report *report, int fd)
{
	CLEANUP(ordered_deinit) struct ordered ordered = {0};
	TRY(ordered_init(&ordered, report));
	CLEANUP(writer_deinit) struct writer w = {0};
	const char *page = (const char *)flamegraph_page, *mark = strstr(page, DATA_MARK);
	const struct event_words *words = report_words(report);
	write_bytes(&w, page, (size_t)(mark - page));
	write_format(&w, "{\"event\":\"%s\",\"unit\":\"%s\",\"caveat\":\"%s\",\n\"kinds\":\"", words->counted,
		     report->by_amount ? words->amount_unit : words->counted, report_caveat(report));
	write_kinds(&w, report, &ordered);
	write_text(&w, "\",\n\"labels\":[");
	for (size_t i = 0; i < ordered.label_count; i++) {
		write_text(&w, i ? ",\n" : "");
		write_script_string(&w, ordered.labels[i]);
		TRY(writer_drain(&w, fd));
	}
	write_text(&w, "],\n\"stacks\":[");
	TRY(write_stacks(&w, &ordered, fd));
	write_text(&w, "]}");
	write_text(&w, mark + strlen(DATA_MARK));
	return writer_flush(&w, fd);
}
