#include "consumer/collect/trace_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/text.h"
#include "parsers/nettrace/framing.h"

#define WRITE_FLAGS (O_WRONLY | O_CLOEXEC | O_NOCTTY)

static const char cut_ending[] = "\x01" NETTRACE_CUT_MARK;
_Static_assert(TAG_NULL == 1, "the ending starts with the end tag");

enum {
	FILE_MODE = 0666,
	MAX_NUMBER_DIGITS = 9,
};

static const char *file_name(const struct trace_file *file)
{
	return file->path ? file->path : "the output";
}

struct ilmap_error *trace_file_open(struct trace_file *file, const char *path)
{
	if (!(file->path = strdup(path)))
		return error_no_memory();
	file->fd = open(path, WRITE_FLAGS | O_CREAT | O_EXCL, FILE_MODE);
	file->created = file->fd >= 0;
	if (!file->created && errno == EEXIST)
		file->fd = open(path, WRITE_FLAGS | O_CREAT, FILE_MODE);
	struct stat status;
	if (file->fd < 0 || fstat(file->fd, &status))
		return error_from_errno("cannot write %s", path);
	file->regular = S_ISREG(status.st_mode);
	if (file->regular && flock(file->fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return error_new(ERROR_ARGUMENT, "another recording is writing %s", path);
	return NULL;
}

struct ilmap_error *trace_file_adopt(struct trace_file *file, int fd)
{
	file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return file->fd < 0 ? error_from_errno("cannot write the output") : NULL;
}

// The number goes before the extension, by which other tools know a trace.
struct name_parts {
	const char *name, *extension;
};

static struct name_parts split_name(const char *path)
{
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path, *dot = strrchr(name, '.');
	return (struct name_parts){name, dot && dot != name ? dot : name + strlen(name)};
}

// Counts compressed copies too, such as a.0007.nettrace.zst, whose names a new file would take in its turn.
static struct ilmap_error *highest_number(const char *path, unsigned long *ret)
{
	struct name_parts parts = split_name(path);
	char *folder = parts.name == path ? strdup(".") : strndup(path, (size_t)(parts.name - path));
	DIR *listing = folder ? opendir(folder) : NULL;
	free(folder);
	if (!listing)
		return error_from_errno("cannot write %s", path);
	size_t stem_length = (size_t)(parts.extension - parts.name);
	for (const struct dirent *entry; (entry = readdir(listing));) {
		if (strncmp(entry->d_name, parts.name, stem_length) != 0 || entry->d_name[stem_length] != '.')
			continue;
		const char *digits = entry->d_name + stem_length + 1;
		size_t length = strspn(digits, "0123456789");
		if (length <= MAX_NUMBER_DIGITS && text_starts_with(digits + length, parts.extension))
			*ret = MAX_OF(*ret, strtoul(digits, NULL, 10));
	}
	closedir(listing);
	return NULL;
}

struct ilmap_error *trace_file_create_numbered(struct trace_file *file, const char *path)
{
	struct stat status;
	if (!stat(path, &status) && !S_ISREG(status.st_mode))
		return error_new(ERROR_ARGUMENT, "%s is not a regular file, so it cannot rotate", path);
	unsigned long number = 0;
	TRY(highest_number(path, &number));
	const char *extension = split_name(path).extension;
	do {
		free(file->path);
		if (asprintf(&file->path, "%.*s.%04lu%s", (int)(extension - path), path, ++number, extension) <
		    0) {
			file->path = NULL;
			return error_no_memory();
		}
		file->fd = open(file->path, WRITE_FLAGS | O_CREAT | O_EXCL, FILE_MODE);
	} while (file->fd < 0 && errno == EEXIST);
	file->regular = file->created = file->fd >= 0;
	return file->created ? NULL : error_from_errno("cannot write %s", file->path);
}

static bool is_unfinished_trace(const char *path)
{
	CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
	char magic[sizeof(NETTRACE_MAGIC SERIALIZATION_MAGIC) - 1];
	uint8_t end[2];
	return fd >= 0 && read(fd, magic, sizeof(magic)) == sizeof(magic) &&
	       memcmp(magic, NETTRACE_MAGIC SERIALIZATION_MAGIC, sizeof(magic)) == 0 &&
	       lseek(fd, -(off_t)sizeof(end), SEEK_END) >= 0 && read(fd, end, sizeof(end)) == sizeof(end) &&
	       (end[0] != TAG_END_OBJECT || end[1] != TAG_NULL);
}

struct ilmap_error *trace_file_make_room(struct trace_file *file, char **kept)
{
	if (!file->regular || file->created)
		return NULL;
	if (!is_unfinished_trace(file->path))
		return ftruncate(file->fd, 0) ? error_from_errno("cannot write %s", file->path) : NULL;
	CLEANUP(trace_file_close) struct trace_file aside = {.fd = -1};
	TRY(trace_file_create_numbered(&aside, file->path));
	if (rename(file->path, aside.path))
		return error_from_errno("cannot move the unfinished trace %s aside", file->path);
	*kept = TAKE(aside.path);
	CLEANUP(freep) char *path = TAKE(file->path);
	trace_file_close(file);
	return trace_file_open(file, path);
}

struct ilmap_error *trace_file_append(struct trace_file *file, struct writer *w)
{
	size_t size = w->bytes.count;
	if (!size)
		return NULL;
	if (file->regular) {
		write_text(w, cut_ending);
		if (lseek(file->fd, (off_t)file->size, SEEK_SET) < 0)
			return error_from_errno("%s", file->path);
	}
	file->created = false;
	TRY(error_in(writer_flush(w, file->fd), "%s", file_name(file)));
	file->size += size;
	return NULL;
}

struct ilmap_error *trace_file_finish(struct trace_file *file, uint64_t size, bool complete)
{
	if (file->regular && (ftruncate(file->fd, (off_t)size) || lseek(file->fd, (off_t)size, SEEK_SET) < 0))
		return error_from_errno("%s", file->path);
	file->size = size;
	return error_in(write_fully(file->fd, cut_ending, complete ? 1 : strlen(cut_ending)), "%s",
			file_name(file));
}

void trace_file_close(struct trace_file *file)
{
	if (file->created && file->path)
		unlink(file->path);
	closep(&file->fd);
	free(file->path);
	*file = (struct trace_file){.fd = -1};
}
