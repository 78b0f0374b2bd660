// ilmap export: a symbol file for debuggers and symbolizers.
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "cli/guard.h"
#include "cli/output.h"
#include "cli/report.h"
#include "cli/subject.h"

// A debugger's command, as one word for the shell, with the path quoted once more for the debugger.
static char *debugger_command(const char *before, const char *path, const char *after)
{
	GUARD(free_pointer) char *word = shell_word(path);
	GUARD(free_pointer)
	char *command = word ? malloc(strlen(before) + strlen(word) + strlen(after) + 1) : NULL;
	if (!command)
		return NULL;
	stpcpy(stpcpy(stpcpy(command, before), word), after);
	return shell_word(command);
}

// A path that starts with a dash would be taken for an option.
static const char *dash_guard(const char *path)
{
	return *path == '-' ? "./" : "";
}

static enum exit_status print_commands(const struct invocation *invocation, const char *path,
				       const char *core_path, const struct ilmap_export_report *report)
{
	if (option_given(invocation, "quiet"))
		return STATUS_DONE;
	GUARD(free_pointer)
	char *program = shell_word(*report->executable == '/' ? report->executable : "PROGRAM");
	GUARD(free_pointer) char *core = shell_word(core_path ? core_path : "CORE");
	GUARD(free_pointer) char *gdb = debugger_command("with confirm off -- add-symbol-file -- ", path, "");
	GUARD(free_pointer) char *add = debugger_command("target modules add -- ", path, "");
	GUARD(free_pointer) char *load = debugger_command("target modules load --file ", path, " --slide 0");
	if (!program || !core || !gdb || !add || !load)
		return fail("out of memory");
	print_line(stderr, "%s",
		   core_path ? "To see the stack, run one of:"
			     : "Add --core CORE for the unwind rules that `bt` needs, then run one of:");
	const char *guard = dash_guard(core_path ? core_path : "");
	// gdb starts in a core's first thread, and createdump does not put the one that crashed there.
	char thread[sizeof(" -ex 'thread 4294967295'")] = "";
	if (report->crashed_thread > 1)
		snprintf(thread, sizeof(thread), " -ex 'thread %" PRIu32 "'", report->crashed_thread);
	print_line(stderr, "  gdb %s %s%s -ex %s%s -ex bt", program, guard, core, gdb, thread);
	print_line(stderr, "  lldb %s -c %s%s -o %s -o %s -o bt", program, guard, core, add, load);
	return STATUS_DONE;
}

static void describe_core(const struct invocation *invocation, const struct ilmap_export_report *report)
{
	if (report->core_cut)
		warning(invocation, "the core is cut short, so stacks may be too");
	if (report->pid && report->process->pid != ILMAP_NONE && report->pid != report->process->pid)
		note(invocation,
		     "the core says pid %" PRIu32 " and the trace pid %" PRIu32 ", but their code is the same",
		     report->pid, report->process->pid);
	if (report->contradicted)
		warning(invocation,
			"left out %" PRIu64 " code versions in whose place the core has other methods",
			report->contradicted);
	if (report->assumed_frames)
		warning(invocation,
			"the prologs of %" PRIu64
			" code versions could not be read; `bt` may skip their callers",
			report->assumed_frames);
}

static enum exit_status read_options(const struct invocation *invocation, int64_t *at_ns,
				     struct ilmap_export_options *options)
{
	if (!option_number(invocation, "at", ILMAP_NO_TIME + 1, INT64_MAX, at_ns))
		return STATUS_USAGE;
	bool is_elf = strcmp(option_value(invocation, "format", "elf"), "elf") == 0;
	*options = (struct ilmap_export_options){
		.size = sizeof(*options),
		.format = is_elf ? ILMAP_EXPORT_ELF : ILMAP_EXPORT_PERF_MAP,
		.at_ns = option_given(invocation, "at") ? at_ns : NULL,
		.core_path = option_value(invocation, "core", NULL),
		.arch = option_value(invocation, "arch", NULL),
		.method = option_value(invocation, "method", NULL),
	};
	if (!is_elf && (options->core_path || options->arch))
		return usage_error(invocation, "--core and --arch go with --format elf");
	if (options->core_path && options->method)
		return usage_error(invocation,
				   "--method does not go with --core, whose stacks need every method");
	if (is_elf && !option_given(invocation, "output") && isatty(STDOUT_FILENO))
		return usage_error(invocation, "an ELF file is no text for a terminal: name a file with -o");
	return STATUS_DONE;
}

static enum exit_status run(const struct invocation *invocation)
{
	int64_t at_ns;
	struct ilmap_export_options options;
	REQUIRE(read_options(invocation, &at_ns, &options));
	const char *path = option_value(invocation, "output", "-");
	GUARD(output_deinit) struct output output = {0};
	REQUIRE(output_open(&output, invocation, path));
	GUARD(session_deinit) struct session session = {0};
	REQUIRE(session_open_trace(&session, invocation));
	REQUIRE(option_process(&session, invocation, &options.process));
	REQUIRE(session_open_symbols(&session, invocation));
	options.threads = option_threads(invocation);
	options.monitor = progress_begin(invocation, "writing");
	struct ilmap_export_report report = {.size = sizeof(report)};
	struct ilmap_error *err = ilmap_export(session.map, session.resolver, &options, output.fd, &report);
	REQUIRE(subject_commit(&output, err));
	if (options.format != ILMAP_EXPORT_ELF)
		return STATUS_DONE;
	bool named = strcmp(path, "-") != 0;
	if (report.arch_assumed)
		warning(invocation, "the trace does not tell its architecture, so the file says %s",
			report.arch);
	describe_core(invocation, &report);
	subject_describe(invocation, &report, named ? path : "standard output");
	return print_commands(invocation, named ? path : "FILE", options.core_path, &report);
}

const struct command export_command = {
	.name = "export",
	.usage = "TRACE [--format elf|perf-map] [-o FILE] [--at NS] [--core CORE]",
	.summary = "Write a symbol file for gdb, lldb, addr2line and other tools",
	.details = "The ELF file has symbols, lines and inline frames for one process, at that\n"
		   "process's addresses. Code without a PDB shows its IL offset in place of a file.\n"
		   "With --core it also has each method's unwind rule, so that `bt` shows the\n"
		   "managed frames of that core.",
	.examples = (const char *const[]){"ilmap export app.nettrace --core core -o app.elf",
					  "ilmap export app.nettrace --at 1500000000 -o app.elf",
					  "ilmap export app.nettrace --format perf-map -o /tmp/perf-4711.map",
					  NULL},
	.options =
		(const struct command_option[]){
			{"format", 0, "elf|perf-map", "what to write (default: elf)"},
			{"at", 0, "NS", "the code of this moment (default: the end)"},
			{"core", 0, "CORE", "take unwind rules from this core of the process"},
			{"arch", 0, "x64|arm64", "the architecture, if the trace does not tell it"},
			PROCESS_OPTION,
			{0},
		},
	.shared_options = OPTIONS_TRACE | OPTIONS_METHOD | OPTIONS_SYMBOLS | OPTIONS_OUTPUT,
	.min_arguments = 1,
	.max_arguments = 1,
	.run = run,
};
