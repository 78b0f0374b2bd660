#include "consumer/collect/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ilmap/collect.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#include "base/temporary.h"
#include "base/text.h"
#include "consumer/collect/socket.h"
#include "parsers/ipc/message.h"

#define DEFAULT_FOLDER "/tmp"

enum {
	PROC_PATH_SIZE = 64,
	START_TIME_FIELD = 22, // Of /proc/PID/stat, counted from 1; the name is the second.
	STARTUP_SECONDS = 2,
	RETRY_MS = 20,
};

// Gives the first record of a file in /proc/PID that holds one of the `texts`, which end in NULL. A text that
// starts with '^' must start the record. The caller frees it. Without one, errno is 0 or why it is unknown.
static char *proc_find(pid_t pid, const char *name, char separator, const char *const *texts)
{
	char path[PROC_PATH_SIZE];
	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	FILE *file = fopen(path, "re");
	if (!file)
		return NULL;
	CLEANUP(freep) char *record = NULL;
	size_t capacity = 0;
	bool found = false;
	while (!found && getdelim(&record, &capacity, separator, file) >= 0) {
		for (const char *const *text = texts; *text && !found; text++)
			found = **text == '^' ? text_starts_with(record, *text + 1) : !!strstr(record, *text);
	}
	fclose(file);
	errno = 0;
	return found ? TAKE(record) : NULL;
}

#define PROC_FIND(pid, name, separator, ...)                                                                   \
	proc_find(pid, name, separator, (const char *const[]){__VA_ARGS__, NULL})

// In clock ticks since boot. False if the process is gone or a zombie.
static bool start_time(pid_t pid, uint64_t *ret)
{
	CLEANUP(freep) char *stat = PROC_FIND(pid, "stat", '\0', ")");
	const char *field = stat ? strrchr(stat, ')') : NULL;
	if (!field || text_starts_with(field, ") Z"))
		return false;
	for (int i = 2; field && i < START_TIME_FIELD; i++)
		field = strchr(field + 1, ' ');
	*ret = field ? strtoull(field, NULL, 10) : 0;
	return field;
}

// The pid by which a process knows itself.
static uint32_t innermost_pid(pid_t pid)
{
	CLEANUP(freep) char *line = PROC_FIND(pid, "status", '\n', "^NSpid:\t");
	return line ? (uint32_t)strtoul(strrchr(line, '\t'), NULL, 10) : (uint32_t)pid;
}

bool process_descends_from(pid_t pid, pid_t ancestor)
{
	while (pid > 0 && pid != ancestor) {
		CLEANUP(freep) char *line = PROC_FIND(pid, "status", '\n', "^PPid:");
		pid = line ? (pid_t)strtol(line + strlen("PPid:"), NULL, 10) : 0;
	}
	return pid > 0;
}

// Gives the length of the words, each of which ends in a NUL, as does an empty one after them.
static size_t read_command_line(pid_t pid, char words[PATH_MAX])
{
	char path[PROC_PATH_SIZE];
	snprintf(path, sizeof(path), "/proc/%d/cmdline", pid);
	CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd >= 0 ? read(fd, words, PATH_MAX - 2) : 0;
	size_t length = size > 0 ? (size_t)size : 0;
	words[length] = words[length + 1] = '\0';
	return length;
}

const char *process_launching_sdk(struct arena *arena, pid_t pid)
{
	char path[PROC_PATH_SIZE], program[PATH_MAX] = "", words[PATH_MAX];
	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	if (readlink(path, program, sizeof(program) - 1) < 0 || !text_ends_with(program, "/dotnet"))
		return NULL;
	read_command_line(pid, words);
	const char *verb = words + strlen(words) + 1;
	if (strcmp(verb, "run") != 0 && strcmp(verb, "test") != 0 && !text_ends_with(verb, ".cs"))
		return NULL;
	return arena_printf(arena, "%.*ssdk/", (int)(path_base_name(program) - program), program);
}

bool process_runs_from(pid_t pid, const char *folder)
{
	CLEANUP(freep) char *word = PROC_FIND(pid, "cmdline", '\0', folder);
	return word;
}

struct ilmap_error *error_other_user(pid_t pid)
{
	struct ilmap_error *err = error_new(
		ERROR_SYSTEM,
		"process %d belongs to another user: record it as that user, or as root (permission denied)",
		pid);
	if (err->code == ERROR_SYSTEM)
		err->system_errno = EACCES;
	return err;
}

static bool served_by(const char *path, pid_t pid)
{
	CLEANUP(closep) int fd = socket_connect(path);
	return fd >= 0 && socket_peer(fd) == pid;
}

// The key in the name is wrong if the process has its own clock or sees another /proc. Then only the socket's
// peer tells it from that of a namesake in another container.
static void search_folder(const char *folder, pid_t pid, uint64_t started, struct runtime_socket *ret)
{
	CLEANUP(closep) int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd >= 0 ? opendir(folder) : NULL;
	if (!listing)
		return;
	uint32_t own_pid = innermost_pid(pid);
	for (int exact = 1; exact >= 0 && ret->folder < 0; exact--, rewinddir(listing)) {
		for (const struct dirent *entry; ret->folder < 0 && (entry = readdir(listing));) {
			uint32_t named_pid;
			uint64_t key;
			if (!ipc_parse_socket_name(entry->d_name, &named_pid, &key) || named_pid != own_pid)
				continue;
			int length = snprintf(ret->path, sizeof(ret->path), "/proc/self/fd/%d/%s", fd,
					      entry->d_name);
			if (length < (int)sizeof(ret->path) &&
			    (exact ? key == started : served_by(ret->path, pid))) {
				ret->folder = fd;
				fd = -1;
			}
		}
	}
	closedir(listing);
}

struct ilmap_error *process_find_socket(pid_t pid, struct runtime_socket *ret)
{
	uint64_t started;
	if (!start_time(pid, &started))
		return error_new(ERROR_ARGUMENT, "there is no process %d", pid);
	CLEANUP(freep) char *setting = PROC_FIND(pid, "environ", '\0', "^TMPDIR=");
	bool denied = errno == EACCES;
	const char *theirs = setting ? setting + strlen("TMPDIR=") : "";
	char folder[PATH_MAX];
	snprintf(folder, sizeof(folder), "/proc/%d/%s/%s", pid, *theirs && *theirs != '/' ? "cwd" : "root",
		 *theirs ? theirs : DEFAULT_FOLDER);
	search_folder(folder, pid, started, ret);
	// A sidecar may share the folder without the right to look into the process.
	if (ret->folder < 0)
		search_folder(temporary_folder(), pid, started, ret);
	return ret->folder < 0 && denied ? error_other_user(pid) : NULL;
}

static bool just_started(pid_t pid)
{
	uint64_t started;
	struct timespec now;
	clock_gettime(CLOCK_BOOTTIME, &now);
	double ticks_per_second = (double)sysconf(_SC_CLK_TCK);
	return start_time(pid, &started) &&
	       (double)now.tv_sec + (double)now.tv_nsec / 1e9 - (double)started / ticks_per_second <
		       STARTUP_SECONDS;
}

static struct ilmap_error *explain_absence(pid_t pid)
{
	// A single-file program has no library of the runtime, but has its executable memory.
	CLEANUP(freep) char *mapping = PROC_FIND(pid, "maps", '\n', "/libcoreclr.so", "/memfd:doublemapper");
	if (!mapping)
		return error_new(ERROR_UNSUPPORTED, "process %d is not a .NET process", pid);
	CLEANUP(freep)
	char *setting =
		PROC_FIND(pid, "environ", '\0', "^DOTNET_EnableDiagnostics=0", "^COMPlus_EnableDiagnostics=0",
			  "^DOTNET_EnableDiagnostics_IPC=0", "^COMPlus_EnableDiagnostics_IPC=0");
	if (setting)
		return error_new(ERROR_UNSUPPORTED,
				 "process %d has diagnostics off (%s): restart it without that", pid, setting);
	return error_new(ERROR_UNSUPPORTED,
			 "process %d runs .NET but has no diagnostics socket: it has diagnostics off, or its "
			 "temporary folder is read-only or was cleaned",
			 pid);
}

struct ilmap_error *process_require_socket(pid_t pid, struct runtime_socket *ret)
{
	for (;; poll(NULL, 0, RETRY_MS)) {
		TRY(process_find_socket(pid, ret));
		if (ret->folder >= 0)
			return NULL;
		if (!just_started(pid))
			return explain_absence(pid);
	}
}

static void report_runtime(const char *name, void (*found)(void *, uint32_t, const char *), void *context)
{
	uint32_t pid;
	uint64_t key, started;
	// A process that was killed leaves its socket behind.
	if (!ipc_parse_socket_name(name, &pid, &key) || !start_time((pid_t)pid, &started) || started != key)
		return;
	char words[PATH_MAX];
	size_t length = read_command_line((pid_t)pid, words);
	for (size_t i = 0; i + 1 < length; i++) {
		if (!words[i])
			words[i] = ' ';
	}
	found(context, pid, words);
}

struct ilmap_error *ilmap_list_runtimes(void (*found)(void *context, uint32_t pid, const char *command_line),
					void *context)
{
	struct dirent **entries;
	int count = scandir(temporary_folder(), &entries, NULL, versionsort);
	if (count < 0)
		return error_from_errno("%s", temporary_folder());
	for (int i = 0; i < count; i++) {
		report_runtime(entries[i]->d_name, found, context);
		free(entries[i]);
	}
	free(entries);
	return NULL;
}
