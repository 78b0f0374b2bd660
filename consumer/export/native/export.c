#include <ilmap/export.h>

#include "consumer/export/native/core_match.h"
#include "consumer/export/native/faults.h"
#include "consumer/export/native/late_code.h"
#include "consumer/export/native/names.h"
#include "consumer/export/native/symbol_file.h"
#include "consumer/options.h"
#include "consumer/symbols/files/file_view.h"

// Images hold many times the code that a program runs.
static bool lists_all_that_ran(const struct subject *subject)
{
	return subject->process->rundown == ILMAP_RUNDOWN_COMPLETE && ilmap_trace(subject->map)->complete;
}

// `core` may be NULL.
static struct ilmap_error *select_code(struct subject *subject, const struct ilmap_export_options *options,
				       const struct core *core)
{
	CLEANUP(array_deinit) struct placements missing_images = {0};
	TRY(subject_add_listed(subject));
	if (core) {
		subject_keep_moment(subject, options->at_ns);
		TRY(error_in(core_match(subject, core), "%s", options->core_path));
		TRY(core_add_images(subject, core, &missing_images));
	}
	// The readers of a perf map do not consult it for a mapped dll, so it is not worth opening those.
	if (options->format == ILMAP_EXPORT_ELF && (core || !lists_all_that_ran(subject)))
		TRY(subject_add_unlisted(subject));
	TRY(subject_sort(subject));
	subject_keep_moment(subject, options->at_ns);
	TRY(subject_keep_matching(subject, options->method));
	if (!subject->code.count)
		return error_new(ERROR_ARGUMENT, "the process has no managed code%s %s",
				 options->method ? " of that name" : "",
				 options->at_ns ? "at that time" : "at the end of the trace");
	if (!core)
		return NULL;
	TRY(core_cover_gaps(subject, core, &missing_images));
	return late_code_name(subject, core);
}

static struct ilmap_error *export_perf_map(struct subject *subject, const struct ilmap_export_options *options,
					   int fd)
{
	if (options->core_path)
		return error_new(ERROR_ARGUMENT, "a perf map has no use for a core");
	TRY(subject_choose(subject, options->process, options->at_ns, 0));
	TRY(select_code(subject, options, NULL));
	CLEANUP(writer_deinit) struct writer out = {0};
	ARRAY_FOREACH (placement, &subject->code) {
		write_hex(&out, placement->address, 1);
		write_text(&out, " ");
		write_hex(&out, placement->size, 1);
		write_text(&out, " ");
		write_symbol_name(&out, placement->version);
		write_text(&out, "\n");
		subject->report.versions++;
		if (out.bytes.count >= WRITER_FLUSH_SIZE) {
			TRY(writer_flush(&out, fd));
			TRY(export_progress(&options->monitor, subject->report.versions, subject->code.count));
		}
	}
	return writer_flush(&out, fd);
}

static struct ilmap_error *export_elf(struct subject *subject, const struct ilmap_export_options *options,
				      const struct core *core, int fd)
{
	struct symbol_file_options file = {.threads = options->threads, .monitor = options->monitor};
	TRY(subject_choose(subject, options->process, options->at_ns, core ? core->pid : 0));
	TRY(subject_machine(subject, options->arch, core ? core->machine : 0, &file.machine));
	TRY(select_code(subject, options, core));
	CLEANUP(unwinder_deinit) struct unwinder unwinder = {0};
	if (core) {
		TRY(unwinder_init(&unwinder, subject, file.machine, core));
		TRY(faults_find(&unwinder, subject));
		file.unwinder = &unwinder;
	}
	uint8_t build_id[BUILD_ID_SIZE];
	return symbol_file_write(subject, &file, fd, build_id);
}

static struct ilmap_error *export_elf_for_core(struct subject *subject,
					       const struct ilmap_export_options *options, int fd)
{
	if (options->method)
		return error_new(ERROR_ARGUMENT, "the stacks of a core need every method, not only some");
	CLEANUP(file_view_close) struct view file = {0};
	TRY(file_view_open(options->core_path, &file));
	CLEANUP(core_deinit) struct core core = {0};
	TRY(error_in(core_parse(file, &core), "%s", options->core_path));
	return export_elf(subject, options, &core, fd);
}

struct ilmap_error *ilmap_export(const struct ilmap *map, struct ilmap_resolver *resolver,
				 const struct ilmap_export_options *given, int fd,
				 struct ilmap_export_report *report)
{
	struct ilmap_export_options options = OPTIONS_FROM(struct ilmap_export_options, given);
	CLEANUP(subject_deinit) struct subject subject = {.map = map, .resolver = resolver};
	if (options.format == ILMAP_EXPORT_PERF_MAP)
		TRY(export_perf_map(&subject, &options, fd));
	else if (options.format != ILMAP_EXPORT_ELF)
		return error_new(ERROR_ARGUMENT, "unknown export format %d", (int)options.format);
	else if (options.core_path)
		TRY(export_elf_for_core(&subject, &options, fd));
	else
		TRY(export_elf(&subject, &options, NULL, fd));
	subject_report(&subject, report);
	return NULL;
}
