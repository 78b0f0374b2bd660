#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/guard.h"
#include "cli/interrupt.h"
#include "cli/progress.h"
#include "cli/report.h"

static bool is_file(const char *path, const struct stat *file)
{
	struct stat status;
	int failed = strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &status) : stat(path, &status);
	return !failed && status.st_dev == file->st_dev && status.st_ino == file->st_ino;
}

static bool is_an_input(const struct invocation *invocation, const char *path, const struct stat *file)
{
	for (size_t i = 0; i < invocation->argument_count; i++) {
		if (is_file(invocation->arguments[i], file))
			return true;
	}
	for (size_t i = 0; i < invocation->given_count; i++) {
		const struct given_option *given = &invocation->given[i];
		if (given->option->argument && given->value != path &&
		    strcmp(given->option->name, "output") != 0 && is_file(given->value, file))
			return true;
	}
	return false;
}

// These name a descriptor, whose file may be open for appending, or have no name at all.
static bool names_descriptor(const char *path)
{
	return strcmp(path, "/dev/stdout") == 0 || strcmp(path, "/dev/stderr") == 0 ||
	       strncmp(path, "/dev/fd/", strlen("/dev/fd/")) == 0 ||
	       strncmp(path, "/proc/", strlen("/proc/")) == 0;
}

static mode_t mode_for_new_file(void)
{
	mode_t mask = umask(0);
	umask(mask);
	return DEFFILEMODE & ~mask;
}

// `existing` is the file that will be replaced, or NULL.
static bool open_temporary(struct output *output, const char *path, const struct stat *existing)
{
	// Through a link, the file that it points to is replaced.
	output->final_path = existing ? realpath(path, NULL) : strdup(path);
	if (!output->final_path || (existing && access(path, W_OK)))
		return false;
	const char *slash = strrchr(output->final_path, '/');
	int folder_length = slash ? (int)(slash + 1 - output->final_path) : 0;
	char *pattern;
	if (asprintf(&pattern, "%.*s.ilmap-XXXXXX", folder_length, output->final_path) < 0)
		return false;
	output->temporary_path = pattern;
	interrupt_removes(pattern);
	output->fd = mkostemp(pattern, O_CLOEXEC);
	output->opened = output->fd >= 0;
	// Some file systems keep no modes.
	if (output->opened)
		fchmod(output->fd, existing ? existing->st_mode & ACCESSPERMS : mode_for_new_file());
	return output->opened;
}

enum exit_status output_open(struct output *output, const struct invocation *invocation, const char *path)
{
	// Past a limit on file size, a write should fail like any other.
	signal(SIGXFSZ, SIG_IGN);
	*output = (struct output){.fd = STDOUT_FILENO, .name = "standard output"};
	if (!path || strcmp(path, "-") == 0)
		return STATUS_DONE;
	output->name = path;
	struct stat status;
	bool exists = stat(path, &status) == 0;
	if (exists && S_ISREG(status.st_mode) && is_an_input(invocation, path, &status))
		return fail("%s: is an input, and will not be replaced", path);
	if (exists && (!S_ISREG(status.st_mode) || names_descriptor(path))) {
		output->fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
		output->opened = output->fd >= 0;
	} else {
		open_temporary(output, path, exists ? &status : NULL);
	}
	return output->opened ? STATUS_DONE : fail("%s: cannot write: %s", path, strerror(errno));
}

enum exit_status output_commit(struct output *output, struct ilmap_error *err)
{
	progress_end();
	if (err && strncmp(ilmap_error_message(err), "cannot write", strlen("cannot write")) == 0) {
		fail("%s: %s", output->name, ilmap_error_message(err));
		ilmap_error_destroy(err);
		return STATUS_FAILED;
	}
	REQUIRE(fail_on(err));
	if (!output->opened)
		return STATUS_DONE;
	output->opened = false;
	if (close(output->fd) == 0 &&
	    (!output->temporary_path || rename(output->temporary_path, output->final_path) == 0))
		return STATUS_DONE;
	int cause = errno;
	if (output->temporary_path)
		unlink(output->temporary_path);
	return fail("%s: cannot write: %s", output->name, strerror(cause));
}

void output_deinit(struct output *output)
{
	if (output->opened)
		close(output->fd);
	if (output->opened && output->temporary_path)
		unlink(output->temporary_path);
	if (output->temporary_path)
		interrupt_spares(output->temporary_path);
	free(output->temporary_path);
	free(output->final_path);
	*output = (struct output){0};
}
