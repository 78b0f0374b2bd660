// ilmap perf: a perf.data in which stock perf finds managed methods and lines.
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/guard.h"
#include "cli/output.h"
#include "cli/report.h"
#include "cli/subject.h"

// perf may run in any folder, so the output names the symbol file by its absolute path.
static char *absolute_path(const char *path, const char *suffix)
{
	const char *slash = strrchr(path, '/');
	GUARD(free_pointer) char *given = slash ? strndup(path, (size_t)(slash - path) + 1) : strdup(".");
	GUARD(free_pointer) char *folder = given ? realpath(given, NULL) : NULL;
	char *whole;
	if (!folder || asprintf(&whole, "%s/%s%s", folder, slash ? slash + 1 : path, suffix) < 0)
		return NULL;
	return whole;
}

// A pipe or a device has no folder, so then the symbol file goes beside the input.
static enum exit_status name_symbol_file(const struct invocation *invocation, const struct output *output,
					 char **ret)
{
	const char *given = option_value(invocation, "elf", NULL);
	const char *stem = output->final_path ? output->name : option_value(invocation, "input", NULL);
	if (given && strcmp(given, "-") == 0)
		return usage_error(invocation, "--elf needs a file, which perf can open later");
	if (!(*ret = given ? absolute_path(given, "") : absolute_path(stem, ".elf")))
		return fail("%s: %s", given ? given : stem, strerror(errno));
	GUARD(free_pointer) char *whole_output = absolute_path(output->name, "");
	if (whole_output && strcmp(whole_output, *ret) == 0)
		return usage_error(invocation, "--elf and -o name the same file");
	return STATUS_DONE;
}

// A recording has kernel addresses and may have stack memory, so perf lets only its owner read it.
static void keep_private(const struct output *output, const char *input)
{
	struct stat from, to;
	if (output->temporary_path && stat(input, &from) == 0 && fstat(output->fd, &to) == 0)
		fchmod(output->fd, to.st_mode & (from.st_mode | S_IRWXU) & ACCESSPERMS);
}

// --pid may give the pid that perf saw, so it must not filter the trace.
static enum exit_status open_whole_trace(struct session *session, const struct invocation *invocation,
					 uint32_t *pid)
{
	struct ilmap_open_options options;
	REQUIRE(reading_begin(invocation, &options));
	*pid = options.pid;
	options.pid = 0;
	const char *path = invocation->arguments[0];
	struct ilmap_error *err = strcmp(path, "-") == 0 ? ilmap_open_fd(STDIN_FILENO, &options, &session->map)
							 : ilmap_open(path, &options, &session->map);
	return reading_end(invocation, err, session->map);
}

static enum exit_status describe(const struct invocation *invocation, const struct ilmap_export_report *report,
				 const char *output, const char *symbols)
{
	if (report->process->pid != ILMAP_NONE && report->pid != report->process->pid)
		note(invocation, "the trace's pid %" PRIu32 " is pid %" PRIu32 " in perf.data",
		     report->process->pid, report->pid);
	subject_describe(invocation, report, symbols);
	GUARD(free_pointer) char *word = shell_word(strcmp(output, "-") != 0 ? output : "FILE");
	if (!word)
		return fail("out of memory");
	note(invocation, "keep that file in place, and run: perf report -i %s --no-children --sort sym,srcline",
	     word);
	return STATUS_DONE;
}

static enum exit_status run(const struct invocation *invocation)
{
	const char *path = option_value(invocation, "output", NULL),
		   *input = option_value(invocation, "input", NULL);
	if (!path || !input)
		return usage_error(invocation, "name perf's recording with -i, and the file to write with -o");
	GUARD(free_pointer) char *symbols_path = NULL;
	GUARD(output_deinit) struct output output = {0};
	GUARD(output_deinit) struct output symbols = {0};
	REQUIRE(output_open(&output, invocation, path));
	keep_private(&output, input);
	REQUIRE(name_symbol_file(invocation, &output, &symbols_path));
	REQUIRE(output_open(&symbols, invocation, option_value(invocation, "elf", symbols_path)));
	struct ilmap_perf_options options = {.size = sizeof(options),
					     .method = option_value(invocation, "method", NULL)};
	GUARD(session_deinit) struct session session = {0};
	REQUIRE(open_whole_trace(&session, invocation, &options.pid));
	REQUIRE(option_process(&session, invocation, &options.process));
	REQUIRE(session_open_symbols(&session, invocation));
	options.threads = option_threads(invocation);
	options.monitor = progress_begin(invocation, "rewriting");
	struct ilmap_perf_files files = {strcmp(input, "-") != 0 ? input : "/dev/stdin", output.fd, symbols.fd,
					 symbols_path};
	struct ilmap_export_report report = {.size = sizeof(report)};
	struct ilmap_error *err = ilmap_perf_rewrite(session.map, session.resolver, &options, &files, &report);
	if (!err)
		REQUIRE(output_commit(&symbols, NULL));
	REQUIRE(subject_commit(&output, err));
	return describe(invocation, &report, path, symbols_path);
}

const struct command perf_command = {
	.name = "perf",
	.usage = "TRACE -i perf.data -o OUT",
	.summary = "Rewrite a perf.data so that perf shows managed methods and lines",
	.details = "Record the process with `perf record -k mono -g` while its trace is running.\n"
		   "The input is only read. OUT is a copy that refers to one symbol file, OUT.elf,\n"
		   "by its absolute path. The runtime needs no perf map, and W^X may stay on.\n"
		   "--pid takes the process's pid in the trace or in perf.data, which differ for a\n"
		   "container. It is needed only where several processes fit.",
	.examples = (const char *const[]){"ilmap perf app.nettrace -i perf.data -o managed.data", NULL},
	.options =
		(const struct command_option[]){
			{"input", 'i', "FILE", "the recording of `perf record -k mono`"},
			{"elf", 0, "FILE", "where the symbol file goes (default: OUT.elf)"},
			PROCESS_OPTION,
			{0},
		},
	.shared_options = OPTIONS_TRACE | OPTIONS_METHOD | OPTIONS_SYMBOLS | OPTIONS_OUTPUT,
	.min_arguments = 1,
	.max_arguments = 1,
	.run = run,
};
