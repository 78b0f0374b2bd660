// Writes a dump. Runs of versions are formatted on every core, and written in order.
#include <ilmap/json.h>

#include "base/cursor.h"
#include "base/hash.h"
#include "base/pipeline.h"
#include "consumer/export/dump/header.h"
#include "consumer/export/dump/version.h"
#include "consumer/options.h"
#include "consumer/tables/tables.h"

// A piece should fit a core's cache. These guesses at the size of a record only decide where pieces end.
#define PIECE_SIZE (256 * KIB)
enum {
	RECORD_SIZE_GUESS = 400,
	ROW_SIZE_GUESS = 32,
	PIECES_BEFORE_THREADS = 1,
	PREFETCH_DISTANCE = 8,
};

struct dump_job {
	const struct ilmap *map;
	struct ilmap_dump_options options;
	struct version_form form;
	int fd;
	bool entry_points; // Which of the two lists is being written.
	size_t next;
	bool list_begun;
	struct {
		_Alignas(CACHE_LINE) struct writer
			text; // A cache line of its own, since every field of every record updates it.
		size_t from, to;
	} slots[PIPELINE_SLOTS];
};

static void dump_job_deinit(struct dump_job *job)
{
	for (size_t i = 0; i < COUNT_OF(job->slots); i++)
		writer_deinit(&job->slots[i].text);
}

static struct ilmap_error *take(void *context, unsigned slot, bool *last)
{
	struct dump_job *job = context;
	size_t next = job->slots[slot].from = job->next;
	for (size_t size = 0; size < PIECE_SIZE && next < job->map->versions.count; next++) {
		const struct ilmap_version *version = job->map->versions.items[next];
		const struct ilmap_table *table = version->table;
		__builtin_prefetch(&version->start);
		__builtin_prefetch(&version->flags);
		size += RECORD_SIZE_GUESS + (table ? (size_t)table->count * ROW_SIZE_GUESS : 0);
	}
	job->slots[slot].to = job->next = next;
	*last = next == job->map->versions.count;
	return NULL;
}

DEFINE_GUARD(struct ilmap_code, ilmap_code_destroy)

// In a list each record is led by a comma, which the commit takes off the first.
static struct ilmap_error *format_version(const struct dump_job *job, struct writer *w,
					  const struct ilmap_version *version)
{
	bool wanted = !job->entry_points || (version->flags & ILMAP_VERSION_ENTRY_ONLY);
	if (wanted && job->options.method)
		TRY(ilmap_version_matches(version, job->options.method, &wanted));
	if (!wanted)
		return NULL;
	CLEANUP(ilmap_code_destroyp) struct ilmap_code *code = NULL;
	if (job->options.resolver) {
		TRY(ilmap_code_create(job->options.resolver, version, &code));
		version = code->version; // An image can make a code version of an entry point.
	}
	if (job->entry_points != ((version->flags & ILMAP_VERSION_ENTRY_ONLY) && !version->size))
		return NULL;
	if (!job->options.lines)
		write_text(w, ",\n  ");
	dump_write_version(w, &job->form, version, code);
	if (job->options.lines)
		write_text(w, "\n");
	return NULL;
}

// Versions lie in memory in the order of their loads, and are written in that of their addresses.
static void prefetch(const struct ilmap_version *version)
{
	__builtin_prefetch(version->type);
	__builtin_prefetch(version->name);
	__builtin_prefetch(version->signature);
	__builtin_prefetch(version->table);
}

static struct ilmap_error *work(void *context, unsigned slot)
{
	struct dump_job *job = context;
	struct ilmap_version *const *versions = job->map->versions.items;
	for (size_t i = job->slots[slot].from, to = job->slots[slot].to; i < to; i++) {
		if (i + PREFETCH_DISTANCE < to)
			prefetch(versions[i + PREFETCH_DISTANCE]);
		TRY(format_version(job, &job->slots[slot].text, versions[i]));
	}
	return NULL;
}

static struct ilmap_error *commit(void *context, unsigned slot)
{
	struct dump_job *job = context;
	struct writer *text = &job->slots[slot].text;
	const struct ilmap_monitor *monitor = &job->options.monitor;
	if (monitor->progress)
		monitor->progress(monitor->context, job->slots[slot].to, job->map->versions.count);
	if (monitor->cancel && monitor->cancel(monitor->context) != ILMAP_CONTINUE)
		return error_new(ERROR_CANCELLED, "cancelled");
	if (!job->options.lines && !job->list_begun && text->bytes.count) {
		memmove(text->bytes.items, text->bytes.items + 1, --text->bytes.count);
		job->list_begun = true;
	}
	return writer_flush(text, job->fd);
}

static struct ilmap_error *write_versions(struct dump_job *job)
{
	job->next = 0;
	job->list_begun = false;
	return pipeline_run(&(struct pipeline){
		.take = take,
		.work = work,
		.commit = commit,
		.context = job,
		.threads = job->options.threads,
		.solo_pieces = PIECES_BEFORE_THREADS,
	});
}

static struct ilmap_error *write_list(struct dump_job *job, struct writer *frame, const char *key,
				      bool may_have_items)
{
	write_format(frame, ",\n \"%s\":[", key);
	if (may_have_items) {
		TRY(writer_flush(frame, job->fd));
		TRY(write_versions(job));
	}
	write_text(frame, may_have_items && job->list_begun ? "\n ]" : "]");
	return NULL;
}

// Tells traces apart without naming a file: the same for a trace, an archive of it and its dump.
static uint64_t trace_digest(const struct ilmap *map)
{
	const struct ilmap_trace *trace = &map->trace;
	const uint64_t facts[] = {
		htole64((uint64_t)trace->start_utc_ns),
		htole64(trace->start_ticks),
		htole64((uint64_t)trace->end_ns),
		htole64(trace->events),
	};
	return XXH3_64bits(facts, sizeof(facts));
}

struct ilmap_error *ilmap_dump(const struct ilmap *map, const struct ilmap_dump_options *options, int fd)
{
	CLEANUP(dump_job_deinit)
	struct dump_job job = {
		.map = map, .options = OPTIONS_FROM(struct ilmap_dump_options, options), .fd = fd};
	if (job.options.lines) {
		char digest[NUMBER_ROOM];
		*format_hex(digest, trace_digest(map), 16) = '\0';
		job.form = (struct version_form){.standalone = true,
						 .trace_name = job.options.trace_name ? job.options.trace_name
										      : digest};
		return write_versions(&job);
	}
	CLEANUP(writer_deinit) struct writer frame = {0};
	dump_write_head(&frame, map, job.options.method);
	TRY(write_list(&job, &frame, "code_versions", true));
	job.entry_points = true;
	TRY(write_list(&job, &frame, "entry_points", map->has_entry_points));
	dump_write_tail(&frame, map);
	return writer_flush(&frame, fd);
}
