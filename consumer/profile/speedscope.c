// speedscope's own format: one sampled profile for each thread, in time order.
#include <inttypes.h>

#include "base/json.h"
#include "consumer/profile/report.h"

static struct ilmap_error *write_frames(struct writer *w, const struct report *report, int fd)
{
	CLEANUP(arena_deinit) struct arena arena = {0};
	for (uint32_t i = 0; i < interned_count(&report->frames); i++) {
		const struct frame *frame = report_frame(report, i);
		const char *label = frame_label(&arena, report, i);
		w->failed |= !label;
		write_text(w, i ? ",\n{\"name\":" : "\n{\"name\":");
		write_json_string(w, label);
		if (frame->line) {
			write_text(w, ",\"file\":");
			write_json_string(w, report_text(report, frame->file));
			write_text(w, ",\"line\":");
			write_unsigned(w, frame->line);
		}
		write_text(w, "}");
		TRY(writer_drain(w, fd));
	}
	return NULL;
}

static void write_stack(struct writer *w, struct stack stack)
{
	char *out = writer_room(w, (stack.depth + 1) * NUMBER_ROOM);
	if (!out)
		return;
	for (size_t i = 0; i < stack.depth; i++) {
		*out++ = i ? ',' : '[';
		out = format_unsigned(out, stack.frames[i]);
	}
	writer_advance(w, FORMAT_LITERAL(out, "]"));
}

static struct ilmap_error *write_thread(struct writer *w, const struct report *report, uint32_t index, int fd)
{
	const struct thread *thread = interned_at(&report->profile->threads, index);
	const struct timeline *timeline = &report->timelines[index];
	write_format(w, "\n{\"type\":\"sampled\",\"name\":\"Thread %" PRId64, (int64_t)thread->id);
	if (thread->pid != ILMAP_NONE)
		write_format(w, " of process %" PRIu64, thread->pid);
	write_format(w, "\",\"unit\":\"%s\",\"samples\":[",
		     report->by_amount ? report_words(report)->amount_unit : "none");
	for (size_t i = 0; i < timeline->count; i++) {
		write_text(w, i ? ",\n" : "\n");
		write_stack(w, report_stack(report, timeline->items[i].stack));
		TRY(writer_drain(w, fd));
	}
	write_text(w, "],\n\"weights\":[");
	uint64_t total = 0;
	for (size_t i = 0; i < timeline->count; i++) {
		write_text(w, i ? "," : "");
		write_unsigned(w, timeline->items[i].weight);
		total = weight_sum(total, timeline->items[i].weight);
		TRY(writer_drain(w, fd));
	}
	write_format(w, "],\"startValue\":0,\"endValue\":%" PRIu64 "}", total);
	return NULL;
}

struct ilmap_error *write_speedscope(const struct report *report, int fd)
{
	CLEANUP(writer_deinit) struct writer w = {0};
	write_format(
		&w,
		"{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\"exporter\":\"ilmap@%s\","
		"\"name\":\"%s\",\n\"shared\":{\"frames\":[",
		ilmap_release(), report_words(report)->counted);
	TRY(write_frames(&w, report, fd));
	write_text(&w, "]},\n\"profiles\":[");
	// The viewer opens on the thread whose stack changes most, since the others mostly wait.
	size_t written = 0, busiest = 0, most_runs = 0;
	for (uint32_t i = 0; i < interned_count(&report->profile->threads); i++) {
		size_t runs = report->timelines[i].count;
		if (!runs)
			continue;
		busiest = runs > most_runs ? written : busiest;
		most_runs = MAX_OF(runs, most_runs);
		write_text(&w, written++ ? "," : "");
		TRY(write_thread(&w, report, i, fd));
	}
	write_format(&w, "],\n\"activeProfileIndex\":%zu}\n", busiest);
	return writer_flush(&w, fd);
}
