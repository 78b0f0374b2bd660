#include "consumer/profile/report.h"

#include <ilmap/answers.h>
#include <inttypes.h>

#include "base/text.h"
#include "consumer/options.h"

enum {
	IL_OFFSET_DIGITS = 4
};

const struct frame *stack_take_label(const struct report *report, struct stack *stack)
{
	const struct frame *last = report_frame(report, stack->frames[stack->depth - 1]);
	if (last->kind != FRAME_EXTERNAL && last->kind != FRAME_TYPE)
		return NULL;
	stack->depth--;
	return last;
}

bool stack_is_external(const struct report *report, struct stack stack)
{
	uint32_t kind = report_frame(report, stack.frames[stack.depth - 1])->kind;
	return kind == FRAME_EXTERNAL || kind == FRAME_NATIVE;
}

void write_frame_place(struct writer *w, const struct report *report, const struct frame *frame)
{
	if (frame->address)
		write_format(w, "0x%" PRIx64, frame->address);
	if (frame->line) {
		write_text(w, path_base_name(report_text(report, frame->file)));
		write_text(w, ":");
		write_unsigned(w, frame->line);
	}
	if (frame->il_offset != ILMAP_NONE) {
		write_text(w, frame->line ? " IL_" : "IL_");
		write_hex(w, frame->il_offset, IL_OFFSET_DIGITS);
	}
}

const char *frame_label(struct arena *arena, const struct report *report, uint32_t frame)
{
	const struct frame *f = report_frame(report, frame);
	if (!f->address && !f->line && f->il_offset == ILMAP_NONE)
		return report_text(report, f->name);
	CLEANUP(writer_deinit) struct writer w = {0};
	write_text(&w, report_text(report, f->name));
	write_text(&w, " (");
	write_frame_place(&w, report, f);
	write_text(&w, ")");
	return w.failed ? NULL : arena_strndup(arena, (const char *)w.bytes.items, w.bytes.count);
}

void write_escaped(struct writer *w, const char *text)
{
	for (char piece[256]; *text; write_text(w, piece))
		text = ilmap_escape(text, piece, sizeof(piece));
}

struct ilmap_error *writer_drain(struct writer *w, int fd)
{
	return w->bytes.count >= WRITER_FLUSH_SIZE ? writer_flush(w, fd) : NULL;
}

const struct event_words *report_words(const struct report *report)
{
#define RUNTIME "dotnet-trace collect --providers Microsoft-Windows-DotNETRuntime:"
	static const struct event_words words[] = {
		[ILMAP_PROFILE_SAMPLES] = {"samples", NULL, NULL,
					   "`ilmap collect --cpu`, or with `" RUNTIME
					   "0x20018:5,Microsoft-DotNETCore-SampleProfiler`"},
		[ILMAP_PROFILE_ALLOC] = {"allocation samples", "alloc_space", "bytes",
					 "`ilmap collect --alloc`, or with `" RUNTIME "0x20019:5`"},
		[ILMAP_PROFILE_EXCEPTION] = {"exceptions", NULL, NULL,
					     "`ilmap collect --exceptions`, or with `" RUNTIME "0x28018:5`"},
		[ILMAP_PROFILE_CONTENTION] = {"lock contentions", "delay", "nanoseconds",
					      "`ilmap collect --contention`, or with `" RUNTIME "0x24018:5`"},
	};
#undef RUNTIME
	return &words[report->profile->event];
}

const char *report_caveat(const struct report *report)
{
	const struct ilmap_profile *profile = report->profile;
	if (profile->event == ILMAP_PROFILE_ALLOC)
		return "The runtime samples about every 100 KB, and each sample stands for all the bytes since the last.";
	if (profile->event == ILMAP_PROFILE_EXCEPTION)
		return "Every throw counts, caught or not, and so does every rethrow.";
	if (profile->event == ILMAP_PROFILE_CONTENTION)
		return "Only waits that outlast a lock's first spin are recorded.";
	if (profile->by_origin[ORIGIN_MANAGED_SAMPLE] || profile->by_origin[ORIGIN_EXTERNAL_SAMPLE])
		return "EventPipe samples wall time, at safe points: waiting threads count, and lines are mostly calls and loops.";
	return "The kernel samples CPU time, at any instruction.";
}

static void report_deinit(struct report *report)
{
	for (size_t i = 0; report->timelines && i < interned_count(&report->profile->threads); i++)
		array_deinit(&report->timelines[i]);
	free(report->timelines);
	array_deinit(&report->sources);
	array_deinit(&report->totals);
	interner_deinit(&report->texts);
	interner_deinit(&report->frames);
	interner_deinit(&report->stacks);
	arena_deinit(&report->arena);
}

static struct ilmap_error *error_nothing_to_write(const struct report *report)
{
	const struct ilmap_profile *profile = report->profile;
	const struct event_words *words = report_words(report);
	if (profile->log.bytes.count)
		return error_new(ERROR_ARGUMENT, "none of the %s has a method that matches %s", words->counted,
				 report->options.method);
	if (profile->out_of_range)
		return error_new(ERROR_ARGUMENT,
				 "none of the %" PRIu64 " %s is in the time range; the trace ends at %.3fs",
				 profile->out_of_range, words->counted,
				 (double)ilmap_trace(profile->map)->end_ns / 1e9);
	return error_new(ERROR_ARGUMENT, "the trace has no %s%s: record them with %s", words->counted,
			 profile->pid ? " of this process" : "", words->how_to_record);
}

static bool weighs_amounts(const struct report *report)
{
	const struct ilmap_profile_write_options *options = &report->options;
	if (!report_words(report)->amount_unit || options->weight == ILMAP_PROFILE_WEIGHT_COUNT)
		return false;
	return options->weight == ILMAP_PROFILE_WEIGHT_AMOUNT || options->format != ILMAP_PROFILE_FOLDED ||
	       report->profile->event == ILMAP_PROFILE_ALLOC;
}

DEFINE_GUARD(struct ilmap_resolver, ilmap_resolver_destroy)

struct ilmap_error *ilmap_profile_write(const struct ilmap_profile *profile,
					const struct ilmap_profile_write_options *options, int fd)
{
	static struct ilmap_error *(*const writers[])(const struct report *, int) = {
		[ILMAP_PROFILE_TOP] = write_top,
		[ILMAP_PROFILE_FOLDED] = write_folded,
		[ILMAP_PROFILE_PPROF] = write_pprof,
		[ILMAP_PROFILE_SPEEDSCOPE] = write_speedscope,
		[ILMAP_PROFILE_FLAMEGRAPH] = write_flamegraph,
	};
	CLEANUP(ilmap_resolver_destroyp) struct ilmap_resolver *plain = NULL;
	CLEANUP(report_deinit)
	struct report report = {.profile = profile,
				.options = OPTIONS_FROM(struct ilmap_profile_write_options, options)};
	if ((size_t)report.options.format >= COUNT_OF(writers))
		return error_new(ERROR_ARGUMENT, "there is no profile format %d", report.options.format);
	if (!report.options.resolver) {
		TRY(ilmap_resolver_create(profile->map, NULL, &plain));
		report.options.resolver = plain;
	}
	report.by_amount = weighs_amounts(&report);
	TRY(report_resolve(&report));
	return report.all.count ? writers[report.options.format](&report, fd) : error_nothing_to_write(&report);
}
