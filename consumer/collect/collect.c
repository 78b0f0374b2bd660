// The course of a recording: find the target, start, add rundowns, stop, and see a command out.
#include <errno.h>
#include <sys/stat.h>

#include "consumer/collect/commands.h"
#include "consumer/collect/notice.h"
#include "consumer/collect/providers.h"
#include "consumer/collect/socket.h"
#include "consumer/options.h"

// A runtime that knows ports calls within milliseconds of opening its own socket.
#define PORT_GRACE_NS (NANOSECONDS_PER_SECOND / 4)

enum {
	RECALL_TICKS = 5
};

static struct ilmap_error *listen_at(struct collector *collector, const char *path)
{
	struct stat status;
	if (!lstat(path, &status) && S_ISSOCK(status.st_mode)) {
		CLEANUP(closep) int probe = socket_connect(path);
		if (probe < 0 && errno == ECONNREFUSED)
			unlink(path); // Its owner was killed.
	}
	if ((collector->port.fd = socket_listen(path)) < 0)
		return error_from_errno("cannot listen at %s", path);
	notify(&collector->options, ILMAP_NOTICE_PROGRESS,
	       "waiting for a runtime with DOTNET_DiagnosticPorts=%s", path);
	return NULL;
}

static void attach_to(struct collector *collector, pid_t pid)
{
	collector->has_target = true;
	collector->pid = pid;
	collector->target.pid = (uint64_t)pid;
}

// .NET Core 3.1 knows no ports, so it is attached to as early as can be.
static void attach_if_portless(struct collector *collector, int64_t *socket_seen_ns)
{
	struct runtime_socket socket = {.folder = -1};
	error_destroy(process_find_socket(collector->keeper.command, &socket));
	if (socket.folder < 0)
		return;
	if (!*socket_seen_ns)
		*socket_seen_ns = monotonic_ns();
	if (monotonic_ns() - *socket_seen_ns < PORT_GRACE_NS) {
		close(socket.folder);
		return;
	}
	collector->socket = socket;
	attach_to(collector, collector->keeper.command);
}

static struct ilmap_error *error_no_runtime(const struct collector *collector)
{
	if (collector->stop_requests || !collector->options.command)
		return error_new(ERROR_CANCELLED,
				 "stopped before any .NET runtime connected, so nothing was recorded");
	if (collector->sdk_folder)
		return error_new(ERROR_UNSUPPORTED, "nothing was recorded: the SDK started no .NET program");
	return error_new(ERROR_UNSUPPORTED,
			 "nothing was recorded: %s is not a .NET program, or has diagnostics off "
			 "(DOTNET_EnableDiagnostics=0), or ended before its runtime connected",
			 collector->options.command[0]);
}

static struct ilmap_error *find_target(struct collector *collector)
{
	const struct ilmap_collect_options *options = &collector->options;
	if (options->pid) {
		attach_to(collector, (pid_t)options->pid);
		return process_require_socket(collector->pid, &collector->socket);
	}
	if (options->port) {
		TRY(listen_at(collector, options->port));
	} else {
		TRY(keeper_start(&collector->keeper, options->command, options->events & ILMAP_COLLECT_INLINES,
				 &collector->port));
		notify_group(options, collector->keeper.command);
	}
	for (int64_t socket_seen_ns = 0; !collector->has_target;) {
		if (collector->stop_requests || collector->keeper.ended)
			return error_no_runtime(collector);
		TRY(collector_pump(collector, -1));
		if (options->command && !collector->has_target && !collector->sdk_folder)
			attach_if_portless(collector, &socket_seen_ns);
	}
	return NULL;
}

// A runtime that waits at its start accepts a session, but begins the stream only once it is resumed.
static struct ilmap_error *is_running(struct collector *collector, bool *ret)
{
	*ret = true;
	if (collector->socket.folder < 0) {
		TRY(command_await_ready(collector));
		*ret = recording_started(collector->recording) ||
		       socket_readable(collector->streams[SESSION_LIVE].fd);
	}
	return NULL;
}

// The live session comes first, so that no method is compiled unseen between it and the rundown.
static struct ilmap_error *start(struct collector *collector)
{
	const struct ilmap_collect_options *options = &collector->options;
	TRY(command_start(collector, SESSION_LIVE, collector->session));
	bool running;
	TRY(is_running(collector, &running));
	if (running)
		recording_joined_late(collector->recording);
	if (running && options->events & ILMAP_COLLECT_INLINES)
		notify(options, ILMAP_NOTICE_WARNING,
		       "inline frames need DOTNET_RichDebugInfo=1 in the process, and cover only code compiled from now on");
	TRY(command_resume(collector));
	while (!recording_started(collector->recording)) {
		if (collector->stop_requests || collector->streams[SESSION_LIVE].fd < 0)
			return error_new(ERROR_CANCELLED,
					 "nothing was recorded: the runtime had not started yet");
		TRY(collector_pump(collector, -1));
	}
	return NULL;
}

// For a step that the recording can do without. Failures on this side, such as a full disk, still count.
static struct ilmap_error *tolerate(const struct collector *collector, struct ilmap_error *err,
				    const char *loss)
{
	if (!err || (err->code != ERROR_CANCELLED && err->code != ERROR_UNSUPPORTED))
		return err;
	if (collector->streams[SESSION_LIVE].fd >= 0)
		notify(&collector->options, ILMAP_NOTICE_WARNING, "%s: %s", loss, err->message);
	error_destroy(err);
	return NULL;
}

static struct ilmap_error *add_rundown(struct collector *collector)
{
	struct ilmap_error *err =
		command_start(collector, SESSION_RUNDOWN, rundown_session(&collector->options));
	if (!err)
		err = command_stop(collector, SESSION_RUNDOWN);
	TRY(tolerate(collector, err, "no rundown for now"));
	return collector_close_stream(collector, SESSION_RUNDOWN);
}

static struct ilmap_error *record(struct collector *collector)
{
	TRY(find_target(collector));
	TRY(start(collector));
	if (recording_wants_rundown(collector->recording))
		TRY(add_rundown(collector));
	if (!collector->options.command)
		notify(&collector->options, ILMAP_NOTICE_PROGRESS, "recording process %llu",
		       (unsigned long long)collector->target.pid);
	int64_t started_ns = monotonic_ns(), duration_ns = collector->options.duration_ns;
	const struct live_stream *live = &collector->streams[SESSION_LIVE];
	while (live->fd >= 0 && !collector->stop_requests &&
	       (!duration_ns || monotonic_ns() - started_ns < duration_ns))
		TRY(recording_wants_rundown(collector->recording) ? add_rundown(collector)
								  : collector_pump(collector, -1));
	return live->fd < 0 ? NULL
			    : tolerate(collector, command_stop(collector, SESSION_LIVE), "no closing rundown");
}

// From here on, the target is like any other runtime at the port.
static void release_target(struct collector *collector)
{
	// One whose session was refused still waits, and has yet to call again.
	bool waiting = collector->has_target && !recording_started(collector->recording);
	for (int tick = 0; waiting && collector->next_connection < 0 && tick < RECALL_TICKS; tick++)
		error_destroy(collector_pump(collector, -1));
	if (collector->next_connection >= 0)
		port_release(&collector->port, collector->next_connection, &collector->target);
	collector->next_connection = -1;
	collector->has_target = true;
	memset(collector->target.cookie, 0, IPC_COOKIE_SIZE);
	if (collector->options.port) {
		unlink(collector->options.port);
		port_release_waiting(&collector->port);
	}
}

// Whatever went wrong, the files are closed and no runtime is left waiting. Gives the first error.
static struct ilmap_error *let_go(struct collector *collector, struct ilmap_error *err)
{
	for (int kind = SESSION_KINDS - 1; kind >= 0; kind--) {
		struct ilmap_error *closing = collector_close_stream(collector, (enum session_kind)kind);
		error_destroy(err ? closing : NULL);
		err = err ? err : closing;
	}
	if (collector->port.fd >= 0)
		release_target(collector);
	return err;
}

static struct ilmap_error *await_command(struct collector *collector, bool failed)
{
	struct keeper *keeper = &collector->keeper;
	if (keeper->command && !keeper->ended && !collector->stop_requests &&
	    (failed || (collector->options.duration_ns && !collector_target_gone(collector))))
		notify(&collector->options, failed ? ILMAP_NOTICE_WARNING : ILMAP_NOTICE_PROGRESS,
		       "the recording has %s; waiting for %s to end", failed ? "failed" : "ended",
		       collector->options.command[0]);
	while (keeper->command && !keeper->ended) {
		if (collector->stop_signal)
			keeper_signal(keeper, collector->stop_signal);
		collector->stop_signal = 0;
		TRY(collector_pump(collector, -1));
	}
	return NULL;
}

static void collector_deinit(struct collector *collector)
{
	recording_destroy(collector->recording);
	closep(&collector->socket.folder);
	port_close(&collector->port);
	keeper_deinit(&collector->keeper);
	arena_deinit(&collector->arena);
}

static struct ilmap_error *check_options(const struct ilmap_collect_options *options)
{
	if (!!options->command + !!options->pid + !!options->port != 1 ||
	    (options->command && !*options->command))
		return error_new(ERROR_ARGUMENT, "name exactly one of a command, a process and a port");
	if (options->pid > INT32_MAX || options->duration_ns < 0)
		return error_new(ERROR_ARGUMENT, "the pid or the duration is out of range");
	if (options->max_size && !options->output)
		return error_new(ERROR_ARGUMENT, "only a named file can rotate");
	return NULL;
}

static struct ilmap_error *run(struct collector *collector)
{
	TRY(check_options(&collector->options));
	TRY(live_session(&collector->arena, &collector->options, &collector->session));
	TRY(recording_create(&collector->options, &collector->recording));
	struct ilmap_error *err = let_go(collector, record(collector));
	CLEANUP(error_destroyp) struct ilmap_error *waiting = await_command(collector, err);
	return err ? err : TAKE(waiting);
}

struct ilmap_error *ilmap_collect(const struct ilmap_collect_options *options, int *command_status)
{
	if (command_status)
		*command_status = 0;
	struct collector *collector = calloc(1, sizeof(*collector));
	if (!collector)
		return error_no_memory();
	collector->options = OPTIONS_FROM(struct ilmap_collect_options, options);
	collector->streams[SESSION_LIVE].fd = collector->streams[SESSION_RUNDOWN].fd = -1;
	collector->keeper.channel = collector->socket.folder = -1;
	collector->port.fd = collector->next_connection = -1;
	struct ilmap_error *err = run(collector);
	if (command_status)
		*command_status = collector->keeper.status;
	collector_deinit(collector);
	free(collector);
	return err;
}
