#include "consumer/collect/keeper.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/temporary.h"
#include "base/text.h"
#include "consumer/collect/socket.h"

#define FOLDER_NAME "/ilmap-XXXXXX"
#define SOCKET_NAME "/port"
#define PORTS_VARIABLE "DOTNET_DiagnosticPorts"
#define INLINES_VARIABLE "DOTNET_RichDebugInfo"

enum {
	SHELL_CANNOT_RUN = 126,
	SHELL_NOT_FOUND = 127,
	SHELL_SIGNALLED = 128,
	REAP_RETRY_MS = 100,
	FOLDER_MODE = 0711,
	SOCKET_MODE = 0666,
	MAX_FOLDER_LENGTH = 80, // Leaves room for the rest of a socket address.
};

// The keeper sends one when it has tried to start the command, and one when that has ended.
struct report {
	pid_t command;
	int error_number;
	int status;
	bool has_descendants;
};

// All that the keeper needs, prepared before the fork.
struct charge {
	char *const *command;
	char **environment;
	char folder[MAX_FOLDER_LENGTH + sizeof(FOLDER_NAME)];
	char socket[MAX_FOLDER_LENGTH + sizeof(FOLDER_NAME SOCKET_NAME)];
	struct port *port;
	int channel;
	pid_t pid; // Of the command, until it has ended.
	sigset_t collector_mask;
};

// From here to keep() runs in a fork of what may be a threaded program, so it neither allocates nor locks.
// _Fork, unlike fork, runs none of that program's pthread_atfork handlers.

static void become_command(const struct charge *charge, int errors)
{
	setpgid(0, 0);
	// Handlers go at the exec, but a signal could come before it.
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;
		if (!sigaction(number, NULL, &action) && action.sa_handler != SIG_IGN)
			(void)signal(number, SIG_DFL);
	}
	sigprocmask(SIG_SETMASK, &charge->collector_mask, NULL);
	execvpe(charge->command[0], charge->command, charge->environment);
	int number = errno;
	socket_send(errors, &number, sizeof(number));
	_exit(SHELL_NOT_FOUND);
}

// Gives 0 or an errno.
static int spawn(struct charge *charge)
{
	int errors[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, errors))
		return errno;
	charge->pid = _Fork();
	if (charge->pid == 0)
		become_command(charge, errors[1]);
	int number = charge->pid < 0 ? errno : 0, from_child;
	close(errors[1]);
	if (read(errors[0], &from_child, sizeof(from_child)) == sizeof(from_child))
		number = from_child;
	close(errors[0]);
	return number;
}

// A keeper that held the collector's streams would keep their readers waiting.
static void close_all_but(int first, int second)
{
	unsigned low = (unsigned)MIN_OF(first, second), high = (unsigned)MAX_OF(first, second);
	if (low > 0)
		close_range(0, low - 1, 0);
	close_range(low + 1, high - 1, 0);
	if (close_range(high + 1, UINT32_MAX, 0)) {
		// Linux before 5.9, and the filters of older containers, lack the call.
		for (int fd = 0; fd < FD_SETSIZE; fd++) {
			if (fd != first && fd != second)
				close(fd);
		}
	}
}

// False when no descendant is left.
static bool reap(struct charge *charge)
{
	struct report report = {.status = -1};
	pid_t child;
	for (int status; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
		if (child == charge->pid)
			report.status =
				WIFEXITED(status) ? WEXITSTATUS(status) : SHELL_SIGNALLED + WTERMSIG(status);
	}
	report.has_descendants = child == 0;
	if (report.status >= 0) {
		charge->pid = -1;
		socket_send(charge->channel, &report, sizeof(report));
	}
	return report.has_descendants;
}

static void watch(struct charge *charge)
{
	sigset_t children;
	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	int changes = signalfd(-1, &children, SFD_NONBLOCK);
	for (bool alone = false; reap(charge);) {
		struct pollfd wanted[] = {{.fd = changes, .events = POLLIN},
					  {.fd = alone ? charge->port->fd : charge->channel, .events = POLLIN}};
		poll(wanted, COUNT_OF(wanted), changes < 0 ? REAP_RETRY_MS : -1);
		struct signalfd_siginfo change;
		while (read(changes, &change, sizeof(change)) > 0)
			continue;
		// The collector never writes, so the channel is readable only once it has let go.
		if (!alone && wanted[1].revents) {
			alone = true;
			// It may have been killed while Ctrl-Z held both.
			if (charge->pid > 0)
				kill(-charge->pid, SIGCONT);
		}
		if (alone)
			port_release_waiting(charge->port);
	}
}

static void remove_port(const struct charge *charge)
{
	unlink(charge->socket);
	rmdir(charge->folder);
}

__attribute__((noreturn)) static void keep(struct charge *charge)
{
	setsid();
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	prctl(PR_SET_NAME, "ilmap-keeper");
	(void)signal(SIGCHLD, SIG_DFL);
	struct report report = {.error_number = spawn(charge)};
	report.command = charge->pid;
	close_all_but(charge->channel, charge->port->fd);
	socket_send(charge->channel, &report, sizeof(report));
	watch(charge);
	remove_port(charge);
	_exit(0);
}

// Ports that the user has set stay in force.
static char **make_environment(struct arena *arena, const char *socket, bool inlines)
{
	size_t count = 0;
	while (environ[count])
		count++;
	char **environment = ARENA_NEW(arena, char *, count + 3);
	const char *others = getenv(PORTS_VARIABLE);
	char *ports = arena_printf(arena, PORTS_VARIABLE "=%s%s%s,connect,suspend", others ? others : "",
				   others ? ";" : "", socket);
	char *rich = arena_strdup(arena, INLINES_VARIABLE "=1");
	if (!environment || !ports || !rich)
		return NULL;
	char **next = environment;
	for (char **setting = environ; *setting; setting++) {
		if (!text_starts_with(*setting, PORTS_VARIABLE "=") &&
		    !(inlines && text_starts_with(*setting, INLINES_VARIABLE "=")))
			*next++ = *setting;
	}
	*next++ = ports;
	*next++ = inlines ? rich : NULL;
	*next = NULL;
	return environment;
}

static struct ilmap_error *create_port(struct arena *arena, struct charge *charge, bool inlines)
{
	const char *parent = temporary_folder();
	// The variable has no way to quote its separators, and the command may change its folder.
	if (*parent != '/' || strlen(parent) > MAX_FOLDER_LENGTH || strpbrk(parent, ",;"))
		parent = "/tmp";
	snprintf(charge->folder, sizeof(charge->folder), "%s" FOLDER_NAME, parent);
	if (!mkdtemp(charge->folder))
		return error_from_errno("cannot create a folder in %s", parent);
	snprintf(charge->socket, sizeof(charge->socket), "%s" SOCKET_NAME, charge->folder);
	// A command that becomes another user must get through, or it would wait forever.
	if ((charge->environment = make_environment(arena, charge->socket, inlines)) &&
	    (charge->port->fd = socket_listen(charge->socket)) >= 0 && !chmod(charge->socket, SOCKET_MODE) &&
	    !chmod(charge->folder, FOLDER_MODE))
		return NULL;
	struct ilmap_error *err = error_from_errno("cannot create a socket in %s", charge->folder);
	remove_port(charge);
	return err;
}

static struct ilmap_error *fork_keeper(struct keeper *keeper, struct charge *charge)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return error_from_errno("cannot create a socket");
	charge->channel = ends[1];
	keeper->channel = ends[0];
	// They stay blocked in the keeper, so none of the caller's handlers runs there.
	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &charge->collector_mask);
	keeper->pid = _Fork();
	if (keeper->pid == 0)
		keep(charge);
	struct ilmap_error *err = keeper->pid < 0 ? error_from_errno("cannot start a process") : NULL;
	pthread_sigmask(SIG_SETMASK, &charge->collector_mask, NULL);
	close(charge->channel);
	return err;
}

static struct ilmap_error *read_report(struct keeper *keeper, struct report *ret)
{
	if (TEMP_FAILURE_RETRY(read(keeper->channel, ret, sizeof(*ret))) == sizeof(*ret))
		return NULL;
	keeper->ended = true;
	return error_new(ERROR_CANCELLED, "the command's parent was killed, so its status is unknown");
}

struct ilmap_error *keeper_start(struct keeper *keeper, char *const *command, bool inlines, struct port *port)
{
	CLEANUP(arena_deinit) struct arena arena = {0};
	struct charge charge = {.command = command, .port = port};
	TRY(create_port(&arena, &charge, inlines));
	struct ilmap_error *err = fork_keeper(keeper, &charge);
	if (err) {
		remove_port(&charge);
		return err;
	}
	struct report report;
	TRY(read_report(keeper, &report));
	if (!report.error_number) {
		keeper->command = report.command;
		return NULL;
	}
	keeper->ended = true;
	keeper->status = report.error_number == ENOENT ? SHELL_NOT_FOUND : SHELL_CANNOT_RUN;
	errno = report.error_number;
	return error_from_errno("cannot run %s", command[0]);
}

struct ilmap_error *keeper_read_status(struct keeper *keeper)
{
	struct report report;
	TRY(read_report(keeper, &report));
	keeper->ended = true;
	keeper->status = report.status;
	keeper->has_descendants = report.has_descendants;
	return NULL;
}

void keeper_signal(const struct keeper *keeper, int signal_number)
{
	if (keeper->command > 0 && !keeper->ended && kill(-keeper->command, signal_number))
		kill(keeper->command, signal_number); // It has left its group.
}

void keeper_deinit(struct keeper *keeper)
{
	closep(&keeper->channel);
	keeper->channel = -1;
	if (keeper->pid > 0 && keeper->ended && !keeper->has_descendants)
		TEMP_FAILURE_RETRY(waitpid(keeper->pid, NULL, 0));
}
