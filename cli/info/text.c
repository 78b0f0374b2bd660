// `info` for people: one screenful, however many processes the trace has.
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "cli/guard.h"
#include "cli/info/info.h"
#include "cli/methods.h"
#include "cli/report.h"

enum {
	LISTED_PROCESSES = 5,
	LISTED_PIDS = 6,
	NAME_LENGTH = 40,
	TEXT_WIDTH = 100,
	NS_PER_SECOND = 1000000000,
};

static void print_label(const char *label)
{
	printf("%-15s", label);
}

// Gives the separator of a list: none the first time.
static const char *comma(bool *started)
{
	const char *separator = *started ? ", " : "";
	*started = true;
	return separator;
}

static void print_trace(const struct summary *summary)
{
	const struct ilmap_trace *trace = summary->trace;
	print_label("Format");
	print_text(stdout, trace->format);
	if (trace->format_version)
		printf(" %" PRIu32, trace->format_version);
	puts(trace->complete ? ", complete" : ", incomplete");

	print_label("Duration");
	if (trace->end_ns == ILMAP_NO_TIME)
		printf("unknown");
	else
		printf("%.3f s", (double)trace->end_ns / NS_PER_SECOND);
	struct tm start;
	char date[64];
	if (trace->start_utc_ns != ILMAP_NO_TIME &&
	    gmtime_r(&(time_t){trace->start_utc_ns / NS_PER_SECOND}, &start) &&
	    strftime(date, sizeof(date), "%Y-%m-%d %H:%M:%S", &start))
		printf(", from %s UTC", date);
	putchar('\n');

	print_label("Events");
	printf("%" PRIu64 " read, %" PRIu64 " lost", trace->events, trace->lost_events);
	if (!trace->lost_events && ilmap_loss_count(summary->map))
		printf(" by count, but some are missing");
	putchar('\n');
}

static void print_identity(const struct ilmap_process *process)
{
	if (process->pid == ILMAP_NONE)
		printf("unknown pid");
	else
		printf("pid %" PRIu32, process->pid);
	if (process->name)
		print_format(stdout, " (%.*s)", NAME_LENGTH, process->name);
	print_format(stdout, ", %.*s", TEXT_WIDTH, process->runtime ?: "unknown runtime");
}

static void print_only_process(const struct ilmap_process *process)
{
	print_label("Process");
	print_identity(process);
	if (process->os)
		print_format(stdout, ", %.*s", NAME_LENGTH, process->os);
	if (process->arch)
		print_format(stdout, ", %.*s", NAME_LENGTH, process->arch);
	else if (process->pointer_size)
		printf(", %" PRIu32 "-bit", process->pointer_size * 8);
	putchar('\n');
	if (process->command_line && *process->command_line) {
		print_label("Command");
		print_line(stdout, "%.*s%s", TEXT_WIDTH, process->command_line,
			   strlen(process->command_line) > TEXT_WIDTH ? "..." : "");
	}
	print_label("Recorded");
	printf("live loads: %s, live maps: %s, rundown: %s\n", process->loads_recorded ? "yes" : "no",
	       process->maps_recorded ? "yes" : "no", ilmap_rundown_name(process->rundown));
}

// Orders processes by their amount of code, and equal ones as in the trace.
static bool ranks_before(const struct summary *summary, size_t a, size_t b)
{
	size_t of_a = summary->processes[a].all, of_b = summary->processes[b].all;
	return of_a > of_b || (of_a == of_b && a < b);
}

static void print_processes(const struct summary *summary)
{
	size_t count = ilmap_process_count(summary->map), previous = count;
	print_label("Processes");
	printf("%zu%s\n", count, count ? "; choose one with --pid" : "");
	for (size_t listed = 0; listed < count && listed < LISTED_PROCESSES; listed++) {
		size_t next = count;
		for (size_t i = 0; i < count; i++) {
			if ((previous == count || ranks_before(summary, previous, i)) &&
			    (next == count || ranks_before(summary, i, next)))
				next = i;
		}
		print_label("");
		print_identity(ilmap_process_at(summary->map, next));
		printf(": %zu code versions, %zu with a map\n", summary->processes[next].all,
		       summary->processes[next].mapped);
		previous = next;
	}
	if (count > LISTED_PROCESSES) {
		print_label("");
		printf("and %zu more, which --json lists\n", count - LISTED_PROCESSES);
	}
}

static void print_kinds(const struct code_counts *counts)
{
	print_label("Code versions");
	printf("%zu%s", counts->all, counts->all ? ": " : "");
	bool started = false;
	for (enum ilmap_kind kind = 0; kind < (enum ilmap_kind)KIND_COUNT; kind++) {
		if (counts->kinds[kind])
			printf("%s%zu %s", comma(&started), counts->kinds[kind], ilmap_kind_name(kind));
	}
	putchar('\n');
}

static void print_jitted(const struct summary *summary)
{
	const struct code_counts *counts = &summary->total;
	size_t jitted = counts->kinds[ILMAP_KIND_JIT];
	print_label("Jitted tiers");
	bool started = false;
	for (enum ilmap_tier tier = 0; tier < (enum ilmap_tier)TIER_COUNT; tier++) {
		if (counts->tiers[tier])
			printf("%s%zu %s", comma(&started), counts->tiers[tier],
			       ilmap_tier_name(tier) ?: "unknown");
	}
	if (counts->rejitted)
		printf("; %zu from a profiler's ReJIT", counts->rejitted);
	putchar('\n');

	print_label("With a map");
	// Rounded down, so that 100% means all.
	printf("%zu of %zu jitted (%zu%%)", counts->mapped, jitted, counts->mapped * 100 / jitted);
	if (counts->capped)
		printf(", %zu capped", counts->capped);
	if (counts->with_inlines)
		printf(", %zu with inline data", counts->with_inlines);
	if (summary->trace->orphan_maps)
		printf("; %" PRIu64 " more maps have no known owner", summary->trace->orphan_maps);
	putchar('\n');
}

static enum exit_status print_methods(const struct summary *summary)
{
	print_label("Methods");
	printf("%zu with several versions\n", summary->multi_version_methods);
	for (size_t i = 0; i < BUSIEST_METHODS && summary->busiest[i].version; i++) {
		const struct ilmap_version *version = summary->busiest[i].version;
		GUARD(free_pointer) char *name = method_name(version->type, version->name, version->token);
		if (!name)
			return fail("out of memory");
		print_label("");
		print_line(stdout, "%zu of %.*s", summary->busiest[i].version_count, TEXT_WIDTH, name);
	}
	return STATUS_DONE;
}

// Breaks lines between words only, so that a setting can be copied whole.
static void print_wrapped(const char *lead, const char *text)
{
	size_t indent = strlen(lead), column = indent;
	fputs(lead, stdout);
	while (*text) {
		size_t length = strcspn(text, " ");
		if (column > indent && column + 1 + length > TEXT_WIDTH)
			column = (size_t)printf("\n%*s", (int)indent, "") - 1;
		column += (size_t)printf("%s%.*s", column > indent ? " " : "", (int)length, text);
		text += length + strspn(text + length, " ");
	}
	putchar('\n');
}

static void print_affected(const struct summary *summary, const struct gap *gap)
{
	size_t affected = 0;
	for (size_t i = 0; i < ilmap_process_count(summary->map); i++) {
		const struct ilmap_process *process = ilmap_process_at(summary->map, i);
		if (gap_affects(gap, summary, process) && process->pid != ILMAP_NONE &&
		    affected++ < LISTED_PIDS)
			printf("%s%" PRIu32, affected == 1 ? "    In pid " : ", ", process->pid);
	}
	if (affected > LISTED_PIDS)
		printf(" and %zu more", affected - LISTED_PIDS);
	if (affected)
		puts(".");
}

static void print_gaps(const struct summary *summary)
{
	const char *heading = "\nMissing\n";
	const struct gap *gap;
	for (size_t position = 0; (gap = gap_next(summary, &position)); heading = "") {
		fputs(heading, stdout);
		print_wrapped("  - ", gap->why);
		if (ilmap_process_count(summary->map) > 1)
			print_affected(summary, gap);
		print_wrapped("    Fix: ", gap_fix(gap, summary));
	}
}

static void print_module(const struct summary *summary, const struct module_status *status)
{
	const struct ilmap_module *module = status->module;
	if (module->path && *module->path)
		print_format(stdout, "  %s", module->path);
	else
		printf("  module 0x%" PRIx64, module->id);
	if (ilmap_process_count(summary->map) > 1 && module->process->pid != ILMAP_NONE)
		printf(" (pid %" PRIu32 ")", module->process->pid);
	putchar('\n');
	if (status->no_line == ILMAP_HAS_LINE)
		print_line(stdout, "    lines from %s", status->detail);
	else
		print_line(stdout, "    no lines (%s): %s", ilmap_no_line_name(status->no_line),
			   status->detail);
	if (status->image && status->image->no_image)
		print_line(stdout, "    no precompiled maps (%s): %s", status->image->no_image,
			   status->image->detail);
	else if (status->image)
		print_line(stdout, "    precompiled maps from %s", status->image->detail);
}

// Those with lines come last, where a long list leaves them on the screen.
static void print_modules(const struct summary *summary)
{
	size_t with_lines = 0;
	puts("\nSymbols");
	for (size_t i = 0; i < summary->module_count; i++) {
		if (summary->modules[i].no_line != ILMAP_HAS_LINE)
			print_module(summary, &summary->modules[i]);
	}
	for (size_t i = 0; i < summary->module_count; i++) {
		if (summary->modules[i].no_line == ILMAP_HAS_LINE) {
			print_module(summary, &summary->modules[i]);
			with_lines++;
		}
	}
	printf("  %zu of %zu modules have lines\n", with_lines, summary->module_count);
}

enum exit_status print_summary_text(const struct summary *summary)
{
	print_trace(summary);
	if (ilmap_process_count(summary->map) == 1)
		print_only_process(ilmap_process_at(summary->map, 0));
	else
		print_processes(summary);
	print_label("Modules");
	printf("%zu\n", ilmap_module_count(summary->map));
	print_kinds(&summary->total);
	if (summary->total.kinds[ILMAP_KIND_JIT]) {
		print_jitted(summary);
		REQUIRE(print_methods(summary));
	}
	print_gaps(summary);
	if (summary->modules)
		print_modules(summary);
	return STATUS_DONE;
}
