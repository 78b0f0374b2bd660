#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/guard.h"
#include "cli/quantity.h"
#include "cli/report.h"

#define DEFAULT_OUTPUT "trace.nettrace"

enum {
	DEFAULT_MAX_FILES = 10,
	MIN_FILE_SIZE = 16 * 1024,
	SECOND_NS = 1000000000,
	MIB_SHIFT = 20,
};

static const struct command_option collect_options[] = {
	{"pid", 'p', "PID", "attach to this process"},
	{"diagnostic-port", 0, "PATH", "wait at this socket for a runtime to connect"},
	{"output", 'o', "FILE", "write here (default " DEFAULT_OUTPUT "); - is standard output"},
	{"cpu", 0, NULL, "also sample every thread's stack each millisecond"},
	{"alloc", 0, NULL, "also sample allocations"},
	{"exceptions", 0, NULL, "also record each exception"},
	{"contention", 0, NULL, "also record waits for locks"},
	{"inlines", 0, NULL, "also record inline trees (.NET 7 and later)"},
	{"providers", 0, "LIST", "also record these: NAME[:KEYWORDS[:LEVEL[:ARGUMENTS]]],..."},
	{"duration", 0, "TIME", "stop recording after this long, such as 30 (seconds) or 5m"},
	{"max-size", 0, "SIZE", "rotate through numbered files of about this size, such as 100M"},
	{"max-files", 0, "N", "with --max-size, keep this run's last N files (default 10; 0 keeps all)"},
	{"no-rundown", 0, NULL, "never ask the target to list its code, which can stall it"},
	{"buffer-size", 0, "SIZE", "let the target hold back this much before it drops events (default 256M)"},
	{0},
};

static const struct {
	const char *option;
	enum ilmap_collect_events event;
} event_options[] = {
	{"cpu", ILMAP_COLLECT_CPU},
	{"alloc", ILMAP_COLLECT_ALLOC},
	{"exceptions", ILMAP_COLLECT_EXCEPTIONS},
	{"contention", ILMAP_COLLECT_CONTENTION},
	{"inlines", ILMAP_COLLECT_INLINES},
};

static volatile sig_atomic_t pending_signal, command_group;

static void on_stop_signal(int number)
{
	pending_signal = number;
}

// A handler, unlike ignoring, is not inherited by the command.
static void on_write_signal(int number)
{
	(void)number;
}

static void handle(int number, void (*handler)(int))
{
	struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART | SA_NODEFER};
	sigaction(number, &action, NULL);
}

// What `nohup` or a shell has set to be ignored stays so.
static void handle_unless_ignored(int number, void (*handler)(int))
{
	struct sigaction before;
	if (!sigaction(number, NULL, &before) && before.sa_handler != SIG_IGN)
		handle(number, handler);
}

static void pass_to_command(int number)
{
	int saved_errno = errno;
	if (command_group)
		kill(-command_group, number);
	errno = saved_errno;
}

static void on_suspend(int number)
{
	pass_to_command(number);
	handle(number, SIG_DFL);
	(void)raise(number);
	handle(number, on_suspend);
	pass_to_command(SIGCONT);
}

static void handle_signals(void)
{
	handle(SIGINT, on_stop_signal);
	handle(SIGTERM, on_stop_signal);
	handle(SIGQUIT, on_stop_signal);
	handle_unless_ignored(SIGHUP, on_stop_signal);
	handle_unless_ignored(SIGTSTP, on_suspend);
	handle(SIGWINCH, pass_to_command);
	handle(SIGPIPE, on_write_signal);
	handle(SIGXFSZ, on_write_signal);
}

static void note_command_group(void *context, int32_t group)
{
	(void)context;
	command_group = group;
}

static int stop_requested(void *context)
{
	(void)context;
	return __atomic_exchange_n(&pending_signal, 0, __ATOMIC_RELAXED);
}

static void show_notice(void *context, enum ilmap_notice kind, const char *message)
{
	(kind == ILMAP_NOTICE_WARNING ? warning : note)(context, "%s", message);
}

static void list_one(void *context, uint32_t pid, const char *command_line)
{
	++*(size_t *)context;
	print_line(stdout, "%7u  %s", pid, command_line);
}

static enum exit_status list_runtimes(const struct invocation *invocation)
{
	for (size_t i = 0; i < invocation->given_count; i++) {
		if (strcmp(invocation->given[i].option->name, "quiet") != 0)
			return usage_error(invocation,
					   "name what to record: --pid, --diagnostic-port or -- COMMAND");
	}
	size_t count = 0;
	REQUIRE(fail_on(ilmap_list_runtimes(list_one, &count)));
	if (!count)
		note(invocation, "no .NET process has a diagnostics socket in the temporary folder");
	return STATUS_DONE;
}

static enum exit_status read_limits(const struct invocation *invocation, struct ilmap_collect_options *options)
{
	int64_t size = 0, files = DEFAULT_MAX_FILES, buffer = 0;
	if (!option_time(invocation, "duration", SECOND_NS, &options->duration_ns) ||
	    !option_size(invocation, "max-size", &size) || !option_size(invocation, "buffer-size", &buffer) ||
	    !option_number(invocation, "max-files", 0, UINT32_MAX, &files))
		return STATUS_USAGE;
	if (option_given(invocation, "duration") && !options->duration_ns)
		return usage_error(invocation, "--duration must be above zero");
	if (option_given(invocation, "max-size") && size < MIN_FILE_SIZE)
		return usage_error(invocation, "--max-size must be at least 16K; a bare number is bytes");
	if (option_given(invocation, "max-files") && !size)
		return usage_error(invocation, "--max-files needs --max-size");
	buffer >>= MIB_SHIFT;
	if (option_given(invocation, "buffer-size") && (buffer < 1 || buffer > UINT16_MAX))
		return usage_error(invocation, "--buffer-size must be from 1M to 63G");
	options->max_size = (uint64_t)size;
	options->max_files = (uint32_t)files;
	options->buffer_mib = (uint32_t)buffer;
	return STATUS_DONE;
}

static enum exit_status read_output(const struct invocation *invocation, struct ilmap_collect_options *options)
{
	options->output = option_value(invocation, "output", DEFAULT_OUTPUT);
	if (strcmp(options->output, "-") != 0)
		return STATUS_DONE;
	options->output = NULL;
	options->output_fd = STDOUT_FILENO;
	if (options->command || options->max_size)
		return usage_error(invocation,
				   "-o - goes with neither a command, which shares the stream, nor --max-size");
	return isatty(STDOUT_FILENO) ? usage_error(invocation, "a trace is not for a terminal") : STATUS_DONE;
}

static enum exit_status run(const struct invocation *invocation)
{
	int64_t pid = 0;
	if (!option_number(invocation, "pid", 1, INT32_MAX, &pid))
		return STATUS_USAGE;
	struct ilmap_collect_options options = {
		.size = sizeof(options),
		.command = invocation->argument_count ? invocation->arguments : NULL,
		.pid = (uint32_t)pid,
		.port = option_value(invocation, "diagnostic-port", NULL),
		.providers = option_value(invocation, "providers", NULL),
		.no_rundown = option_given(invocation, "no-rundown"),
		.stop_requested = stop_requested,
		.notice = show_notice,
		.command_group = note_command_group,
		.context = (void *)invocation,
	};
	int targets = !!options.command + !!options.pid + !!options.port;
	if (targets == 0)
		return list_runtimes(invocation);
	if (targets > 1)
		return usage_error(invocation, "give only one of --pid, --diagnostic-port and a command");
	for (size_t i = 0; i < sizeof(event_options) / sizeof(*event_options); i++)
		options.events |=
			option_given(invocation, event_options[i].option) ? event_options[i].event : 0;
	REQUIRE(read_limits(invocation, &options));
	REQUIRE(read_output(invocation, &options));
	handle_signals();
	int command_status;
	enum exit_status status = fail_on(ilmap_collect(&options, &command_status));
	return command_status ? (enum exit_status)command_status : status;
}

const struct command collect_command = {
	.name = "collect",
	.usage = "[OPTION]... [--pid PID | --diagnostic-port PATH | -- COMMAND...]",
	.summary = "Record a trace that has what ilmap needs",
	.details = "Records methods, their IL tables, modules and precompiled entry points. It needs\n"
		   "no .NET SDK. With no target it lists the .NET processes.\n"
		   "\n"
		   "Ctrl-C or SIGTERM stops the recording cleanly, and then goes on to a COMMAND.\n"
		   "The exit status is the COMMAND's. The file can be read whatever dies.",
	.examples =
		(const char *const[]){
			"ilmap collect --cpu -o app.nettrace -- dotnet app.dll",
			"ilmap collect --pid 4711 --duration 30s -o app.nettrace",
			"ilmap collect --diagnostic-port /diag/port --max-size 100M -o app.nettrace", NULL},
	.options = collect_options,
	.max_arguments = SIZE_MAX,
	.run = run,
};
