// ilmap perf: a perf.data in which stock perf finds managed methods and lines.
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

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

static enum exit_status name_symbol_file(const struct invocation *invocation, const char *output, char **ret)
{
	const char *given = option_value(invocation, "elf", NULL);
	struct stat status;
	if (given && strcmp(given, "-") == 0)
		return usage_error(invocation, "--elf needs a file, which perf can open later");
	if (!given && (strcmp(output, "-") == 0 || (stat(output, &status) == 0 && !S_ISREG(status.st_mode))))
		return usage_error(invocation, "the output is no file, so name the symbol file with --elf");
	if (!(*ret = given ? absolute_path(given, "") : absolute_path(output, ".elf")))
		return fail("%s: %s", given ? given : output, strerror(errno));
	GUARD(free_pointer) char *whole_output = absolute_path(output, "");
	if (whole_output && strcmp(whole_output, *ret) == 0)
		return usage_error(invocation, "--elf and -o name the same file");
	return STATUS_DONE;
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
	int64_t perf_pid = 0;
	if (!option_number(invocation, "perf-pid", 1, INT32_MAX, &perf_pid))
		return STATUS_USAGE;
	const char *path = option_value(invocation, "output", NULL),
		   *input = option_value(invocation, "input", NULL);
	if (!path || !input)
		return usage_error(invocation, "name perf's recording with -i, and the file to write with -o");
	GUARD(free_pointer) char *symbols_path = NULL;
	REQUIRE(name_symbol_file(invocation, path, &symbols_path));
	GUARD(output_deinit) struct output output = {0};
	GUARD(output_deinit) struct output symbols = {0};
	REQUIRE(output_open(&output, invocation, path));
	REQUIRE(output_open(&symbols, invocation, option_value(invocation, "elf", symbols_path)));
	struct ilmap_perf_options options = {.size = sizeof(options), .perf_pid = (uint32_t)perf_pid};
	GUARD(session_deinit) struct session session = {0};
	REQUIRE(subject_open(&session, invocation, &options.process));
	options.threads = option_threads(invocation);
	options.monitor = progress_begin(invocation, "rewriting");
	struct ilmap_perf_files files = {strcmp(input, "-") != 0 ? input : "/dev/stdin", output.fd, symbols.fd,
					 symbols_path};
	struct ilmap_export_report report = {.size = sizeof(report)};
	struct ilmap_error *err = ilmap_perf_rewrite(session.map, session.resolver, &options, &files, &report);
	if (!err)
		REQUIRE(output_commit(&symbols, NULL));
	REQUIRE(subject_commit(&output, err, "--pid or --process in the trace, or --perf-pid in perf.data"));
	return describe(invocation, &report, path, symbols_path);
}

const struct command perf_command = {
	.name = "perf",
	.usage = "TRACE -i perf.data -o OUT",
	.summary = "Rewrite a perf.data so that perf shows managed methods and lines",
	.details = "Record the process with `perf record -k mono -g` while its trace is running.\n"
		   "The input is only read. OUT is a copy that refers to one symbol file, OUT.elf,\n"
		   "by its absolute path. The runtime needs no perf map, and W^X may stay on.",
	.examples = (const char *const[]){"ilmap perf app.nettrace -i perf.data -o managed.data", NULL},
	.options =
		(const struct command_option[]){
			{"input", 'i', "FILE", "the recording of `perf record -k mono`"},
			{"elf", 0, "FILE", "where the symbol file goes (default: OUT.elf)"},
			{"perf-pid", 0, "PID", "the process's pid in perf.data (default: found by its code)"},
			PROCESS_OPTION,
			{0},
		},
	.shared_options = OPTIONS_TRACE | OPTIONS_SYMBOLS | OPTIONS_OUTPUT,
	.min_arguments = 1,
	.max_arguments = 1,
	.run = run,
};
