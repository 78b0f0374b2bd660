#include "consumer/collect/collector.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <time.h>

#include "consumer/collect/notice.h"
#include "consumer/collect/socket.h"

// timeout, sudo and the like pass on a signal that the whole group got anyway.
#define ECHO_NS (NANOSECONDS_PER_SECOND / 2)

enum {
	TICK_MS = 100
};

int64_t monotonic_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NANOSECONDS_PER_SECOND + now.tv_nsec;
}

bool collector_target_gone(const struct collector *collector)
{
	return collector->pid > 0 && kill(collector->pid, 0) && errno == ESRCH;
}

struct ilmap_error *collector_close_stream(struct collector *collector, enum session_kind kind)
{
	closep(&collector->streams[kind].fd);
	collector->streams[kind].fd = -1;
	return recording_end_session(collector->recording, kind);
}

static struct ilmap_error *read_stream(struct collector *collector, enum session_kind kind)
{
	ssize_t count = read(collector->streams[kind].fd, collector->buffer, sizeof(collector->buffer));
	if (count < 0 && (errno == EAGAIN || errno == EINTR))
		return NULL;
	bool ended = count <= 0;
	if (!ended) {
		collector->heard_ns = monotonic_ns();
		TRY(recording_feed(collector->recording, kind, collector->buffer, (size_t)count, &ended));
	}
	return ended ? collector_close_stream(collector, kind) : NULL;
}

// Whoever records `dotnet run` means the program, and not the SDK that builds and starts it.
static bool is_launching(struct collector *collector, pid_t pid)
{
	const char *folder = collector->has_target ? NULL : process_launching_sdk(&collector->arena, pid);
	if (folder)
		collector->sdk_folder = folder;
	return folder || (collector->sdk_folder && process_runs_from(pid, collector->sdk_folder));
}

// The first runtime to call is the target, unless it is a stranger to the command or only launches it.
static void serve_port(struct collector *collector)
{
	struct ipc_advertise runtime;
	int fd = port_accept(&collector->port, &runtime);
	if (fd < 0)
		return;
	pid_t pid = socket_peer(fd);
	bool is_candidate = !collector->options.command || process_descends_from(pid, collector->keeper.pid);
	if (is_candidate && is_launching(collector, pid)) {
		port_release(&collector->port, fd, &runtime);
		return;
	}
	if (!collector->has_target && is_candidate) {
		collector->has_target = true;
		collector->target = runtime;
		collector->pid = pid;
	}
	if (collector->has_target && memcmp(runtime.cookie, collector->target.cookie, IPC_COOKIE_SIZE) == 0) {
		closep(&collector->next_connection);
		collector->next_connection = fd;
	} else if (port_release(&collector->port, fd, &runtime) && (pid_t)runtime.pid != collector->pid) {
		notify(&collector->options, ILMAP_NOTICE_WARNING,
		       "process %llu is not recorded: only the target's first .NET runtime is",
		       (unsigned long long)runtime.pid);
	}
}

static void take_stop_request(struct collector *collector)
{
	const struct ilmap_collect_options *options = &collector->options;
	int signal_number = options->stop_requested ? options->stop_requested(options->context) : 0;
	if (signal_number && (!collector->stop_requests || monotonic_ns() - collector->stop_ns > ECHO_NS)) {
		collector->stop_ns = monotonic_ns();
		collector->stop_signal = signal_number;
		collector->stop_requests++;
	}
}

struct ilmap_error *collector_pump(struct collector *collector, int fd)
{
	enum {
		PORT = SESSION_KINDS,
		KEEPER
	};
	struct pollfd wanted[] = {
		[SESSION_LIVE] = {.fd = collector->streams[SESSION_LIVE].fd, .events = POLLIN},
		[SESSION_RUNDOWN] = {.fd = collector->streams[SESSION_RUNDOWN].fd, .events = POLLIN},
		[PORT] = {.fd = collector->port.fd, .events = POLLIN},
		[KEEPER] = {.fd = collector->keeper.ended ? -1 : collector->keeper.channel, .events = POLLIN},
		{.fd = fd, .events = POLLIN},
	};
	int ready = poll(wanted, COUNT_OF(wanted), TICK_MS);
	if (ready < 0 && errno != EINTR)
		return error_from_errno("cannot wait for the runtime");
	take_stop_request(collector);
	// A child of the target may have inherited a stream, which then never closes.
	bool abandoned = ready == 0 && collector_target_gone(collector);
	for (enum session_kind kind = 0; kind < SESSION_KINDS; kind++) {
		if (wanted[kind].revents)
			TRY(read_stream(collector, kind));
		else if (abandoned && wanted[kind].fd >= 0 && !socket_readable(wanted[kind].fd))
			TRY(collector_close_stream(collector, kind));
	}
	if (wanted[PORT].revents)
		serve_port(collector);
	if (!wanted[KEEPER].revents)
		return NULL;
	notify_group(&collector->options, 0);
	return keeper_read_status(&collector->keeper);
}
