// Copies perf.data, and adds the mappings that lead perf to the symbol file.
#include <ilmap/export.h>

#include <limits.h>
#include <stdio.h>

#include "base/text.h"
#include "consumer/export/native/symbol_file.h"
#include "consumer/export/perf/sampled.h"
#include "consumer/export/perf/schedule.h"
#include "consumer/export/perf/survey.h"
#include "consumer/options.h"

enum {
	NO_PROCESS = INT32_MAX // Far above any pid.
};

struct rewrite {
	struct recording *recording;
	struct survey *survey;
	const struct schedule *schedule;
	struct perf_mapping symbols; // The fields that all mappings of the symbol file share.
	int fd;			     // -1 to only measure.
	size_t next_change;
	struct writer out;
	const uint8_t *copied; // The input has been passed on up to here.
	uint64_t growth;
};

static void rewrite_deinit(struct rewrite *rewrite)
{
	writer_deinit(&rewrite->out);
}

static struct ilmap_error *flush(struct rewrite *rewrite)
{
	if (rewrite->fd < 0 && !rewrite->out.failed)
		rewrite->out.bytes.count = 0;
	return writer_flush(&rewrite->out, rewrite->fd);
}

static void copy_up_to(struct rewrite *rewrite, const uint8_t *position)
{
	write_bytes(&rewrite->out, rewrite->copied, (size_t)(position - rewrite->copied));
	rewrite->copied = position;
}

static struct ilmap_error *insert(struct rewrite *rewrite, const struct perf_mapping *mapping, uint64_t time)
{
	size_t before = rewrite->out.bytes.count;
	perf_mapping_write(&rewrite->out, &rewrite->recording->file, mapping, time);
	rewrite->growth += rewrite->out.bytes.count - before;
	return rewrite->out.bytes.count >= MIB ? flush(rewrite) : NULL;
}

// perf opens a file in the mount namespace of the last process that mapped it, if that still runs, and a
// container cannot see the symbol file. So each mapping of it is followed by one in a process that does not
// exist.
static struct ilmap_error *map_lease(struct rewrite *rewrite, const struct lease *lease, uint64_t start,
				     uint64_t end, uint64_t time)
{
	struct perf_mapping mapping = rewrite->symbols;
	mapping.start = MAX_OF(start, lease->start);
	mapping.size = MIN_OF(end, lease->end) - mapping.start;
	mapping.file_offset = lease->address + (mapping.start - lease->start);
	TRY(insert(rewrite, &mapping, time));
	mapping.pid = NO_PROCESS;
	return insert(rewrite, &mapping, time);
}

// perf looks such memory up in the process's perf map, if there is one.
static struct ilmap_error *map_anonymous(struct rewrite *rewrite, uint32_t pid, uint64_t start, uint64_t size,
					 uint64_t time)
{
	struct perf_mapping mapping = {
		.pid = pid, .start = start, .size = size, .file_offset = start, .path = "//anon"};
	return insert(rewrite, &mapping, time);
}

// perf starts addr2line on every file that a sample is in, and dies of SIGPIPE when that gives up at once, as
// it does on an assembly or a memory file. So what remains of those gets a name that perf takes for no file.
static struct ilmap_error *hide_file(struct rewrite *rewrite, struct perf_mapping mapping, uint64_t time)
{
	if (mapping_is_code_heap(mapping.path))
		return map_anonymous(rewrite, mapping.pid, mapping.start, mapping.size, time);
	if (!mapping_is_assembly(mapping.path))
		return NULL;
	char name[NAME_MAX + sizeof("[]")];
	snprintf(name, sizeof(name), "[%.*s]", NAME_MAX, path_base_name(mapping.path));
	mapping.path = name;
	return insert(rewrite, &mapping, time);
}

// perf sorts records by time, but only within a window of the file. A change that goes just before the first
// record of a later time is early enough for all that it concerns, and does not disturb that window.
static struct ilmap_error *insert_changes(struct rewrite *rewrite, const uint8_t *position, uint64_t time)
{
	const struct schedule *schedule = rewrite->schedule;
	for (; rewrite->next_change < schedule->changes.count; rewrite->next_change++) {
		const struct sort_item *change = &schedule->changes.items[rewrite->next_change];
		if (change->key > time)
			break;
		const struct lease *lease = &schedule->leases.items[change->value / 2];
		copy_up_to(rewrite, position);
		TRY(change->value % 2 ? map_lease(rewrite, lease, lease->start, lease->end, change->key)
				      : map_anonymous(rewrite, rewrite->symbols.pid, lease->start,
						      lease->end - lease->start, change->key));
	}
	return NULL;
}

// Each mapping that the process makes replaces what perf knew of its range, so the code there is mapped anew.
static struct ilmap_error *overlay(struct rewrite *rewrite, const struct perf_mapping *mapping, uint64_t time)
{
	const struct lease *leases = rewrite->schedule->leases.items;
	size_t count = rewrite->schedule->leases.count;
	uint64_t end = mapping->start + mapping->size;
	for (size_t i = PARTITION_POINT(j, count, leases[j].reach <= mapping->start);
	     i < count && leases[i].start < end; i++) {
		if (leases[i].end > mapping->start && leases[i].from <= time && time < leases[i].until)
			TRY(map_lease(rewrite, &leases[i], mapping->start, end, time));
	}
	return NULL;
}

static bool is_leased(const struct schedule *schedule, uint64_t address)
{
	const struct lease *leases = schedule->leases.items;
	size_t after = PARTITION_POINT(i, schedule->leases.count, leases[i].start <= address);
	return after && address < leases[after - 1].reach;
}

// perf looks up a return address as it is, and so finds the statement after a call that ends its own. Each one
// in managed code moves back into its call, as in the chains that perf unwinds by itself.
static void point_into_calls(const struct rewrite *rewrite, const struct perf_record *record)
{
	uint32_t pid;
	struct cursor callers = perf_record_callers(&rewrite->recording->file, record, &pid);
	while (cursor_left(&callers) && pid == rewrite->symbols.pid) {
		uint8_t *entry = rewrite->recording->buffer + (callers.pos - rewrite->recording->buffer);
		uint64_t call = cursor_u64(&callers) - 1;
		if (is_leased(rewrite->schedule, call))
			store_u64(entry, call);
	}
}

static struct ilmap_error *copy_records(void *context, struct cursor *records)
{
	struct rewrite *rewrite = context;
	const struct perf_file *file = &rewrite->recording->file;
	const uint8_t *start = rewrite->copied = records->pos;
	struct perf_mapping mapping;
	for (struct perf_record record; perf_record_next(records, &record); start = records->pos) {
		if (rewrite->next_change < rewrite->schedule->changes.count)
			TRY(insert_changes(rewrite, start, perf_record_time(file, &record)));
		if (rewrite->fd >= 0)
			point_into_calls(rewrite, &record);
		if (!perf_record_mapping(&record, &mapping) ||
		    !survey_saw_runtime(rewrite->survey, mapping.pid))
			continue;
		uint64_t time = perf_record_time(file, &record);
		copy_up_to(rewrite, records->pos);
		TRY(hide_file(rewrite, mapping, time));
		if (mapping.pid == rewrite->symbols.pid)
			TRY(overlay(rewrite, &mapping, time));
	}
	TRY(flush(rewrite));
	return rewrite->fd < 0
		       ? NULL
		       : write_fully(rewrite->fd, rewrite->copied, (size_t)(records->pos - rewrite->copied));
}

static struct ilmap_error *copy_pass(struct rewrite *rewrite, int fd)
{
	rewrite->fd = fd;
	rewrite->next_change = rewrite->growth = 0;
	return recording_walk(rewrite->recording, copy_records, rewrite);
}

// The header tells the size of the records. Measuring first, which only reads, lets the output be a pipe.
static struct ilmap_error *write_output(struct rewrite *rewrite, int fd)
{
	TRY(copy_pass(rewrite, -1));
	TRY(recording_write_front(rewrite->recording, rewrite->growth, fd));
	TRY(copy_pass(rewrite, fd));
	return recording_write_back(rewrite->recording, rewrite->growth, fd);
}

static struct ilmap_error *select_code(struct subject *subject, struct recording *recording,
				       struct survey *survey, const struct ilmap_perf_options *options)
{
	TRY(subject_add_listed(subject));
	TRY(survey_recording(survey, subject, recording,
			     options->pid == subject->process->pid ? 0 : options->pid));
	TRY(keep_sampled(subject, survey, recording));
	TRY(subject_keep_matching(subject, options->method));
	return subject->code.count ? NULL : error_new(ERROR_ARGUMENT, "no sample is in a method of that name");
}

struct ilmap_error *ilmap_perf_rewrite(const struct ilmap *map, struct ilmap_resolver *resolver,
				       const struct ilmap_perf_options *given,
				       const struct ilmap_perf_files *files, struct ilmap_export_report *report)
{
	struct ilmap_perf_options options = OPTIONS_FROM(struct ilmap_perf_options, given);
	if (files->symbols_path[0] != '/' || strlen(files->symbols_path) >= PATH_MAX)
		return error_new(ERROR_ARGUMENT,
				 "the symbol file's path must be absolute, and shorter than %d bytes",
				 PATH_MAX);
	CLEANUP(recording_deinit) struct recording recording = {.fd = -1, .monitor = options.monitor};
	TRY(recording_open(&recording, files->input_path));
	CLEANUP(subject_deinit) struct subject subject = {.map = map, .resolver = resolver};
	struct symbol_file_options file = {
		.flat = true, .threads = options.threads, .monitor = options.monitor};
	file.monitor.progress = NULL;
	TRY(subject_choose(&subject, options.process, NULL, options.pid));
	TRY(subject_machine(&subject, NULL, 0, &file.machine));
	CLEANUP(survey_deinit) struct survey survey = {0};
	TRY(select_code(&subject, &recording, &survey, &options));
	CLEANUP(schedule_deinit) struct schedule schedule = {0};
	TRY(schedule_make(&subject, &schedule));
	uint8_t build_id[BUILD_ID_SIZE];
	TRY(symbol_file_write(&subject, &file, files->symbols_fd, build_id));
	CLEANUP(rewrite_deinit)
	struct rewrite rewrite = {
		.recording = &recording,
		.survey = &survey,
		.schedule = &schedule,
		.symbols = {.pid = subject.report.pid,
			    .path = files->symbols_path,
			    .build_id = build_id,
			    .build_id_size = BUILD_ID_SIZE},
	};
	TRY(write_output(&rewrite, files->output_fd));
	subject_report(&subject, report);
	return NULL;
}
