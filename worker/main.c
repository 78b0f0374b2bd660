// The one program that links libbabeltrace2, which can hang, crash or exhaust memory on a damaged trace.
//
//   ilmap-ctf-worker RELEASE stored METADATA_FD STREAM_FD...
//   ilmap-ctf-worker RELEASE live URL
//
// It forks. The child reads the trace under limits, and writes the messages of parsers/ctf/wire.h to standard
// output. The parent only watches: when the child ends, or nobody reads the output any more, it cleans up.
// SIGTERM makes the child send what it has and end.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/temporary.h"
#include "worker/graph.h"
#include "worker/output.h"

enum {
	FIRST_INPUT = 3,
	EXIT_USAGE = 2,
	EXIT_SIGNAL_BASE = 128,

	BASE_MEMORY = 128 * MIB,
	LIVE_MEMORY = 1024 * MIB,
	MEMORY_PER_BYTE = 100, // Each byte of an array can become an object.
	BASE_SECONDS = 3,
	BYTES_PER_SECOND = 1 * MIB, // A thirtieth of the slowest that was measured.
};

// libbabeltrace2 wants a folder, so it gets one that holds only links to the descriptors.
struct folder {
	char path[PATH_MAX];
	int fd;
	char **descriptors;
	int count;
};

static const char *link_name(const struct folder *folder, int index)
{
	return index ? folder->descriptors[index] : "metadata";
}

static void folder_remove(const struct folder *folder)
{
	for (int i = 0; i < folder->count; i++)
		unlinkat(folder->fd, link_name(folder, i), 0);
	rmdir(folder->path);
}

static bool folder_create(struct folder *folder, uint64_t *input_size)
{
	snprintf(folder->path, sizeof(folder->path), "%s/ilmap-XXXXXX", temporary_folder());
	if (!mkdtemp(folder->path))
		return false;
	folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY);
	for (int i = 0; i < folder->count; i++) {
		char target[PATH_MAX];
		snprintf(target, sizeof(target), "/proc/self/fd/%s", folder->descriptors[i]);
		struct stat status;
		if (stat(target, &status) || symlinkat(target, folder->fd, link_name(folder, i))) {
			int reason = errno;
			folder_remove(folder);
			errno = reason;
			return false;
		}
		*input_size += (uint64_t)status.st_size;
	}
	return true;
}

// A limit that is lower already makes this fail, and stays.
static void limit(__rlimit_resource_t resource, uint64_t soft, uint64_t hard)
{
	setrlimit(resource, &(struct rlimit){.rlim_cur = soft, .rlim_max = hard});
}

static void limit_memory(UNUSED uint64_t size)
{
	// AddressSanitizer reserves terabytes.
#ifndef ILMAP_SANITIZED
	limit(RLIMIT_DATA, size, size);
#endif
}

static _Noreturn void run_child(pid_t parent, const char *input, bool live, uint64_t input_size)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		_exit(EXIT_FAILURE);
	limit(RLIMIT_CORE, 0, 0);
	limit_memory(live ? LIVE_MEMORY : BASE_MEMORY + input_size * MEMORY_PER_BYTE);
	uint64_t seconds = BASE_SECONDS + input_size / BYTES_PER_SECOND;
	if (!live)
		limit(RLIMIT_CPU, seconds, seconds + 1);
	output_init();
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	read_trace(input, live);
}

// Gives the exit status, as a shell would.
static int watch(pid_t child, int signals)
{
	// A pipe that has lost its reader reports an error, even if that process was killed.
	struct pollfd watched[] = {{.fd = signals, .events = POLLIN}, {.fd = STDOUT_FILENO}};
	int status = 0;
	for (int waiting = WNOHANG; !waitpid(child, &status, waiting);) {
		struct signalfd_siginfo info;
		if (poll(watched, COUNT_OF(watched), -1) < 0 || watched[1].revents ||
		    read(signals, &info, sizeof(info)) < 0) {
			kill(child, SIGKILL);
			waiting = 0;
		} else if (info.ssi_signo != SIGCHLD) {
			kill(child, SIGTERM);
		}
	}
	return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

int main(int argc, char **argv)
{
	bool live = argc == FIRST_INPUT + 1 && !strcmp(argv[2], "live");
	if (!live && (argc <= FIRST_INPUT || strcmp(argv[2], "stored") != 0)) {
		fputs("This program is run by ilmap to read LTTng traces.\n", stderr);
		return EXIT_USAGE;
	}
	if (strcmp(argv[1], ILMAP_RELEASE) != 0)
		output_exit(WIRE_CANNOT_OPEN, "%s is of release %s, not %s", argv[0], ILMAP_RELEASE, argv[1]);

	static const int handled[] = {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT};
	sigset_t blocked;
	sigemptyset(&blocked);
	for (size_t i = 0; i < COUNT_OF(handled); i++)
		sigaddset(&blocked, handled[i]);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	int signals = signalfd(-1, &blocked, 0);

	struct folder folder = {.descriptors = argv + FIRST_INPUT, .count = argc - FIRST_INPUT};
	uint64_t input_size = 0;
	if (!live && !folder_create(&folder, &input_size))
		output_exit(WIRE_CANNOT_OPEN, "cannot make a folder in %s: %s", temporary_folder(),
			    strerror(errno));
	pid_t self = getpid(), child = signals < 0 ? -1 : fork();
	if (!child)
		run_child(self, live ? argv[FIRST_INPUT] : folder.path, live, input_size);
	int reason = errno, status = child < 0 ? EXIT_FAILURE : watch(child, signals);
	if (!live)
		folder_remove(&folder);
	if (child < 0)
		output_exit(WIRE_CANNOT_OPEN, "cannot start a process: %s", strerror(reason));
	return status;
}
