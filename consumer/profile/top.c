// The hottest methods, each with its hottest lines, for people to read.
#include <inttypes.h>

#include "base/sort.h"
#include "consumer/profile/report.h"
#include "consumer/profile/source.h"

enum {
	DEFAULT_ROWS = 20,
	LINES_PER_METHOD = 5,
	NOTABLE_SHARE_DIVISOR = 10,
};

struct row {
	uint64_t self, external, total;
	uint32_t last_stack; // Counted from 1, so that recursion adds to the total once.
	uint32_t frame;
};

struct top {
	const struct report *report;
	struct writer w;
	struct arena arena;
	struct row *methods, *types; // By text.
	struct row *lines;	     // By the frame that stands for the line.
	uint32_t *line_of;	     // By frame: a line is the same whether or not it was inlined.
	uint64_t whole, external;
	bool show_external;
};

static struct row *new_rows(struct top *top, size_t count)
{
	struct row *rows = ARENA_NEW(&top->arena, struct row, count);
	return rows ? memset(rows, 0, count * sizeof(*rows)) : NULL;
}

static bool merge_lines(struct top *top)
{
	CLEANUP(interner_deinit) struct interner distinct = {0};
	for (uint32_t i = 0; i < interned_count(&top->report->frames); i++) {
		struct frame frame = *report_frame(top->report, i);
		frame.inlined = false;
		if (!intern(&distinct, &frame, sizeof(frame), &top->line_of[i]))
			return false;
		top->lines[top->line_of[i]].frame = i;
	}
	return true;
}

static void add_self(struct row *row, uint64_t weight, bool external)
{
	row->self = weight_sum(row->self, weight);
	row->external = weight_sum(row->external, external ? weight : 0);
}

static void add_total(struct row *row, uint64_t weight, uint32_t stack)
{
	if (row->last_stack != stack + 1)
		row->total = weight_sum(row->total, weight);
	row->last_stack = stack + 1;
}

static void add_stack(struct top *top, uint32_t id)
{
	const struct report *report = top->report;
	struct stack stack = report_stack(report, id);
	uint64_t weight = report_weight(report, report->totals.items[id]);
	bool external = top->show_external && stack_is_external(report, stack);
	top->external = weight_sum(top->external, external ? weight : 0);
	const struct frame *label = stack_take_label(report, &stack);
	if (label && label->kind == FRAME_TYPE) {
		add_self(&top->types[label->name], weight, false);
		add_total(&top->types[label->name], weight, id);
	}
	for (size_t i = 0; i < stack.depth; i++) {
		struct row *method = &top->methods[report_frame(report, stack.frames[i])->name];
		struct row *line = &top->lines[top->line_of[stack.frames[i]]];
		add_total(method, weight, id);
		add_total(line, weight, id);
		if (i + 1 == stack.depth) {
			add_self(method, weight, external);
			add_self(line, weight, external);
		}
	}
}

// The rows that have any weight, by self and then total, heaviest first. NULL means no memory.
static struct sort_item *rank(struct top *top, const struct row *rows, size_t row_count, size_t *count)
{
	struct sort_item *items = ARENA_NEW(&top->arena, struct sort_item, row_count);
	*count = 0;
	for (size_t i = 0; items && i < row_count; i++) {
		if (rows[i].last_stack)
			items[(*count)++] = (struct sort_item){.key = ~rows[i].total, .value = i};
	}
	if (!items || !sort_by_key(items, *count))
		return NULL;
	for (size_t i = 0; i < *count; i++)
		items[i].key = ~rows[items[i].value].self;
	return sort_by_key(items, *count) ? items : NULL;
}

static double percent(const struct top *top, uint64_t weight)
{
	return top->whole ? 100.0 * (double)weight / (double)top->whole : 0;
}

static void write_amount(struct top *top, uint64_t amount, int width)
{
	static const char *const units[][4] = {{"ns", "us", "ms", "s"}, {"B", "KiB", "MiB", "GiB"}};
	bool bytes = top->report->profile->event == ILMAP_PROFILE_ALLOC;
	double value = (double)amount, step = bytes ? 1024 : 1000;
	size_t unit = 0;
	for (; value >= step && unit + 1 < COUNT_OF(units[0]); unit++)
		value /= step;
	int number_width = MAX_OF(width - 1 - (int)strlen(units[bytes][unit]), 0);
	write_format(&top->w, "%*.1f %s", number_width, value, units[bytes][unit]);
}

enum {
	WEIGHT_WIDTH = 11
};

static void write_weight(struct top *top, uint64_t weight)
{
	if (top->report->by_amount)
		write_amount(top, weight, WEIGHT_WIDTH);
	else
		write_format(&top->w, "%*" PRIu64, WEIGHT_WIDTH, weight);
	write_format(&top->w, " %5.1f%%", percent(top, weight));
}

static void write_numbers(struct top *top, const struct row *row)
{
	write_weight(top, row->self);
	if (top->show_external)
		write_format(&top->w, " %8.1f%%", percent(top, row->external));
	write_weight(top, row->total);
	write_text(&top->w, "  ");
}

static void write_summary(struct top *top)
{
	const struct report *report = top->report;
	const struct event_words *words = report_words(report);
	struct writer *w = &top->w;
	write_format(w, "%" PRIu64 " %s from %.3fs to %.3fs", report->all.count, words->counted,
		     (double)report->first_ns / 1e9, (double)report->last_ns / 1e9);
	if (words->amount_unit) {
		write_text(w, ": ");
		write_amount(top, report->all.amount, 0);
	}
	if (top->show_external)
		write_format(w, ": %" PRIu64 " managed (%.1f%%), %" PRIu64 " external (%.1f%%)",
			     top->whole - top->external, percent(top, top->whole - top->external),
			     top->external, percent(top, top->external));
	write_format(w, "\n%s\n", report_caveat(report));
	if (!report->tells_external)
		write_text(
			w,
			"This runtime calls every sample external, so managed and external time cannot be told apart.\n");
	write_format(w, "\n%*s %6s%s%*s %6s  Method\n", WEIGHT_WIDTH, "Self", "",
		     top->show_external ? "  External" : "", WEIGHT_WIDTH, "Total", "");
}

static void write_line(struct top *top, const struct row *line, bool alone)
{
	const struct report *report = top->report;
	CLEANUP(writer_deinit) struct writer place = {0};
	write_frame_place(&place, report, report_frame(report, line->frame));
	if (!place.bytes.count && alone)
		return;
	write_text(&place, place.bytes.count ? "" : "(no IL offset)");
	write_bytes(&place, "", 1);
	top->w.failed |= place.failed;
	write_numbers(top, line);
	write_text(&top->w, "    ");
	write_escaped(&top->w, place.failed ? "" : (const char *)place.bytes.items);
	const char *text = source_text(&top->arena, report->sources.items[line->frame]);
	write_text(&top->w, text ? "  " : "");
	write_escaped(&top->w, text ? text : "");
	write_text(&top->w, "\n");
}

static size_t row_limit(const struct top *top, size_t count)
{
	uint32_t rows = top->report->options.top_rows;
	return MIN_OF(count, rows ? rows : DEFAULT_ROWS);
}

struct hot_lines {
	const struct row *rows[LINES_PER_METHOD];
	size_t count;
};

static bool write_methods(struct top *top)
{
	const struct report *report = top->report;
	size_t text_count = interned_count(&report->texts), method_count, line_count;
	struct sort_item *methods = rank(top, top->methods, text_count, &method_count);
	struct sort_item *lines = rank(top, top->lines, interned_count(&report->frames), &line_count);
	struct hot_lines *hot = ARENA_NEW(&top->arena, struct hot_lines, text_count);
	if (!methods || !lines || !hot)
		return false;
	memset(hot, 0, text_count * sizeof(*hot));
	for (size_t i = 0; i < line_count; i++) {
		const struct row *line = &top->lines[lines[i].value];
		uint32_t name = report_frame(report, line->frame)->name;
		// A method shows where its own weight is, and then its costliest calls.
		const struct row *method = &top->methods[name];
		bool notable =
			line->self || !method->self || line->total > method->total / NOTABLE_SHARE_DIVISOR;
		if (notable && hot[name].count < LINES_PER_METHOD)
			hot[name].rows[hot[name].count++] = line;
	}
	size_t shown = row_limit(top, method_count);
	for (size_t i = 0; i < shown; i++) {
		uint32_t name = (uint32_t)methods[i].value;
		write_numbers(top, &top->methods[name]);
		write_escaped(&top->w, report_text(report, name));
		write_text(&top->w, "\n");
		for (size_t j = 0; j < hot[name].count; j++)
			write_line(top, hot[name].rows[j], hot[name].count == 1);
	}
	if (shown < method_count)
		write_format(&top->w, "and %zu more methods\n", method_count - shown);
	return true;
}

static bool write_types(struct top *top)
{
	size_t count;
	struct sort_item *types = rank(top, top->types, interned_count(&top->report->texts), &count);
	if (!types)
		return false;
	if (count)
		write_format(&top->w, "\n%*s %6s  Type\n", WEIGHT_WIDTH, "Total", "");
	size_t shown = row_limit(top, count);
	for (size_t i = 0; i < shown; i++) {
		write_weight(top, top->types[types[i].value].total);
		write_text(&top->w, "  ");
		write_escaped(&top->w, report_text(top->report, (uint32_t)types[i].value));
		write_text(&top->w, "\n");
	}
	if (shown < count)
		write_format(&top->w, "and %zu more types\n", count - shown);
	return true;
}

static void top_deinit(struct top *top)
{
	writer_deinit(&top->w);
	arena_deinit(&top->arena);
}

struct ilmap_error *write_top(const struct report *report, int fd)
{
	CLEANUP(top_deinit)
	struct top top = {.report = report,
			  .whole = report_weight(report, report->all),
			  .show_external =
				  report->profile->event == ILMAP_PROFILE_SAMPLES && report->tells_external};
	size_t text_count = interned_count(&report->texts), frame_count = interned_count(&report->frames);
	if (!(top.methods = new_rows(&top, text_count)) || !(top.types = new_rows(&top, text_count)) ||
	    !(top.lines = new_rows(&top, frame_count)) ||
	    !(top.line_of = ARENA_NEW(&top.arena, uint32_t, frame_count)) || !merge_lines(&top))
		return error_no_memory();
	for (uint32_t i = 0; i < interned_count(&report->stacks); i++)
		add_stack(&top, i);
	write_summary(&top);
	return write_methods(&top) && write_types(&top) ? writer_flush(&top.w, fd) : error_no_memory();
}
