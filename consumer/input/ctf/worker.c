#include "consumer/input/ctf/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#include "consumer/input/ctf/locate.h"

enum {
	PIPE_SIZE = 1 * MIB,
	WAIT_MS = 100,
	FIXED_ARGUMENTS = 3, // The program, the release and the mode.
	EXIT_SIGNAL_BASE = 128,
};

// Gives an errno value.
static int set_descriptors(posix_spawn_file_actions_t *actions, int output, const int *fds, size_t count)
{
	int failure = 0;
	// A descriptor that is duplicated onto itself loses its close-on-exec flag.
	for (size_t i = 0; i < count && !failure; i++)
		failure = posix_spawn_file_actions_adddup2(actions, fds[i], fds[i]);
	return failure ?: posix_spawn_file_actions_adddup2(actions, output, STDOUT_FILENO)
		       ?: posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0)
		       ?: posix_spawn_file_actions_addopen(actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
}

// In a process group of its own, Ctrl-C and a kill of the caller's group leave the worker time to clean up.
static int spawn(pid_t *pid, char *const *arguments, int output, const int *fds, size_t count)
{
	posix_spawnattr_t attributes;
	posix_spawn_file_actions_t actions;
	sigset_t all;
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&actions);
	int failure = set_descriptors(&actions, output, fds, count)
			      ?: posix_spawn(pid, arguments[0], &actions, &attributes, arguments, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return failure;
}

// `arguments` has room for the fixed ones at its start.
static struct ilmap_error *start(struct worker *worker, const struct reading *reading, const char **arguments,
				 const int *fds, size_t count)
{
	char located[PATH_MAX];
	arguments[0] = reading->options.worker_path ?: locate_worker(located);
	arguments[1] = ILMAP_RELEASE;
	int ends[2];
	if (pipe2(ends, O_CLOEXEC))
		return error_from_errno("cannot make a pipe");
	// If this is refused, the worker only waits more often.
	fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
	pid_t pid = 0;
	int failure = spawn(&pid, (char *const *)arguments, ends[1], fds, count);
	close(ends[1]);
	if (failure) {
		close(ends[0]);
		errno = failure;
		return error_from_errno("LTTng traces need the worker, which is built where libbabeltrace2 is "
					"installed; cannot run %s",
					arguments[0]);
	}
	worker->pid = pid;
	worker->pipe = ends[0];
	worker->output.count = 0;
	return NULL;
}

struct ilmap_error *worker_start_stored(struct worker *worker, const struct reading *reading, const int *fds,
					size_t count)
{
	char numbers[1 + WORKER_STREAM_LIMIT][NUMBER_ROOM];
	const char *arguments[FIXED_ARGUMENTS + COUNT_OF(numbers) + 1] = {[FIXED_ARGUMENTS - 1] = "stored"};
	for (size_t i = 0; i < count; i++) {
		snprintf(numbers[i], sizeof(numbers[i]), "%d", fds[i]);
		arguments[FIXED_ARGUMENTS + i] = numbers[i];
	}
	return start(worker, reading, arguments, fds, count);
}

struct ilmap_error *worker_start_live(struct worker *worker, const struct reading *reading, const char *url)
{
	const char *arguments[] = {[FIXED_ARGUMENTS - 1] = "live", url, NULL};
	return start(worker, reading, arguments, NULL, 0);
}

void worker_stop(const struct worker *worker)
{
	if (worker->pid)
		kill(worker->pid, SIGTERM);
}

// The worker ends when its pipe has no reader. The status only words a failure, so a caller that reaps children
// by itself does no harm.
static void reap(struct worker *worker)
{
	close(worker->pipe);
	worker->status = 0;
	while (waitpid(worker->pid, &worker->status, 0) < 0 && errno == EINTR)
		continue;
	worker->pid = 0;
}

static struct ilmap_error *gather(struct worker *worker)
{
	if (!ARRAY_RESERVE(&worker->output, PIPE_SIZE))
		return error_no_memory();
	ssize_t count = read(worker->pipe, worker->output.items + worker->output.count, PIPE_SIZE);
	if (count > 0)
		worker->output.count += (size_t)count;
	else if (!count)
		reap(worker);
	else if (errno != EINTR)
		return error_from_errno("cannot read from the worker");
	return NULL;
}

struct ilmap_error *workers_wait(struct worker *workers, size_t count, struct reading *reading)
{
	struct pollfd pipes[WORKER_LIMIT];
	for (size_t i = 0; i < count; i++)
		pipes[i] = (struct pollfd){.fd = workers[i].pid ? workers[i].pipe : -1, .events = POLLIN};
	if (poll(pipes, count, WAIT_MS) < 0 && errno != EINTR)
		return error_from_errno("cannot wait for the worker");
	for (size_t i = 0; i < count; i++) {
		if (pipes[i].revents)
			TRY(gather(&workers[i]));
	}
	return reading_poll(reading);
}

bool worker_ran_out_of_time(const struct worker *worker)
{
	return WIFEXITED(worker->status) && WEXITSTATUS(worker->status) == EXIT_SIGNAL_BASE + SIGXCPU;
}

char *worker_failure(const struct worker *worker, struct verdict verdict)
{
	if (cursor_left(&verdict.reason))
		return strndup((const char *)verdict.reason.pos, cursor_left(&verdict.reason));
	if (verdict.last == WIRE_DONE)
		return strdup("an event runs past the end");
	int status = WIFSIGNALED(worker->status) ? EXIT_SIGNAL_BASE + WTERMSIG(worker->status)
						 : WEXITSTATUS(worker->status);
	char *text;
	int length = status > EXIT_SIGNAL_BASE
			     ? asprintf(&text, "the worker died of signal %d", status - EXIT_SIGNAL_BASE)
			     : asprintf(&text, "the worker ended with status %d", status);
	return length < 0 ? NULL : text;
}

void worker_deinit(struct worker *worker)
{
	worker_stop(worker);
	if (worker->pid)
		reap(worker);
	array_deinit(&worker->output);
}
