#include "consumer/input/walk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/writer.h"
#include "consumer/input/formats.h"
#include "consumer/input/wrapper.h"

enum {
	MAX_NESTING = 3,
	TRACES_TO_LIST = 20,
};

struct walk {
	struct visitor visitor;
	struct reading *reading;
	const struct input_format *format; // That of the first part.
	void *state;
	size_t files, parts, traces;
	struct writer trace_names;
	unsigned nesting;
	bool in_collection;		// Of files, where one that is no trace is passed over.
	const struct wrapper *wrapper;	// The one that the current source comes straight out of.
	struct wrapper_trouble trouble; // Of a wrapper that held a part.
};

static void walk_deinit(struct walk *walk)
{
	if (walk->state && walk->format->destroy)
		walk->format->destroy(walk->state);
	writer_deinit(&walk->trace_names);
}

static struct ilmap_error *take_part(struct walk *walk, const struct input_format *format,
				     struct source *source)
{
	bool same_trace = walk->format == format && format->has_parts;
	walk->parts++;
	if (!same_trace && walk->traces++ < TRACES_TO_LIST)
		write_format(&walk->trace_names, "%s%s (%s)", walk->traces > 1 ? ", " : "", source->name,
			     format->name);
	if (walk->traces > 1)
		return NULL;
	walk->format = format;
	struct ilmap_error *err = format->read_part(walk->reading, &walk->state, source);
	return walk->in_collection ? error_in(err, "%s", source->name) : err;
}

static struct ilmap_error *unwrap(struct walk *walk, const struct wrapper *wrapper, struct source *source)
{
	const struct walk outside = *walk;
	// A compressed tar is one archive.
	walk->nesting += wrapper != &tar_wrapper || walk->wrapper != &compression_wrapper;
	if (walk->nesting > MAX_NESTING)
		return error_new(ERROR_LIMIT, "archives are nested more than %d deep, which is the limit",
				 MAX_NESTING);
	walk->wrapper = wrapper;
	walk->in_collection |= wrapper != &compression_wrapper;
	struct wrapper_trouble trouble = {0};
	struct ilmap_error *err = wrapper->unwrap(walk->reading, source, &walk->visitor, &trouble);
	walk->nesting = outside.nesting;
	walk->wrapper = outside.wrapper;
	walk->in_collection = outside.in_collection;

	bool held_parts = walk->parts > outside.parts;
	if (trouble.code && held_parts)
		walk->trouble = trouble;
	if (!trouble.code || held_parts || walk->in_collection || (err && err->code != ERROR_FORMAT))
		return err;
	error_destroy(err);
	return error_new(ERROR_FORMAT, "holds no trace that can be read: %s", trouble.message);
}

static struct ilmap_error *visit(struct visitor *visitor, struct source *source)
{
	static const struct wrapper *const wrappers[] = {&tar_wrapper, &zip_wrapper, &compression_wrapper};
	struct walk *walk = CONTAINER_OF(visitor, struct walk, visitor);
	for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
		if (wrappers[i]->recognise(source->head, source->head_size))
			return unwrap(walk, wrappers[i], source);
	}
	walk->files++;
	const struct input_format *format = format_of_bytes(source->head, source->head_size);
	if (format)
		return take_part(walk, format, source);
	return walk->in_collection ? NULL : not_a_trace(source->head, source->head_size);
}

static struct ilmap_error *visit_file(struct walk *walk, const char *path, const char *name)
{
	CLEANUP(closep) int fd = -1;
	TRY(file_open_regular(path, &fd, NULL));
	struct fd_source source;
	TRY(error_in(fd_source_init(&source, walk->reading, fd, name, path), "%s", name));
	return visit(&walk->visitor, &source.source);
}

static int compare_names(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

static int is_child(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static struct ilmap_error *visit_folder(struct walk *walk, const char *path, size_t root_length);

// A link to a file is followed; one to a folder could lead in a circle.
// NOLINTNEXTLINE(misc-no-recursion): the length of a path bounds the depth.
static struct ilmap_error *visit_child(struct walk *walk, const char *folder, const char *name,
				       size_t root_length)
{
	char path[PATH_MAX];
	if (snprintf(path, sizeof(path), "%s/%s", folder, name) >= (int)sizeof(path))
		return error_new(ERROR_LIMIT, "%s: the path is too long", folder);
	struct stat status;
	if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
		return visit_folder(walk, path, root_length);
	return stat(path, &status) == 0 && S_ISREG(status.st_mode)
		       ? visit_file(walk, path, path + root_length + 1)
		       : NULL;
}

// NOLINTNEXTLINE(misc-no-recursion): as above.
static struct ilmap_error *visit_folder(struct walk *walk, const char *path, size_t root_length)
{
	struct dirent **entries;
	int count = scandir(path, &entries, is_child, compare_names);
	if (count < 0)
		return error_from_errno("cannot list %s", path);
	struct ilmap_error *err = NULL;
	for (int i = 0; i < count; i++) {
		if (!err)
			err = visit_child(walk, path, entries[i]->d_name, root_length);
		free(entries[i]);
	}
	free((void *)entries);
	return err;
}

static struct ilmap_error *check_one_trace(const struct walk *walk)
{
	const struct bytes *names = &walk->trace_names.bytes;
	if (walk->trace_names.failed)
		return error_no_memory();
	if (walk->traces > 1)
		return error_new(ERROR_AMBIGUOUS, "holds %zu unrelated traces; name one of them: %.*s%s",
				 walk->traces, (int)names->count, (char *)names->items,
				 walk->traces > TRACES_TO_LIST ? ", and more" : "");
	if (!walk->files)
		return error_new(
			ERROR_FORMAT,
			"holds no trace, and no file at all. If LTTng made it, nothing was recorded: CoreCLR needs "
			"DOTNET_EnableEventLog=1 and liblttng-ust.so.0, a soname that LTTng-UST 2.13 changed to .so.1. "
			"Put LTTng-UST 2.12 (liblttng-ust0) on LD_LIBRARY_PATH, or use `ilmap collect`");
	return walk->traces ? NULL : error_new(ERROR_FORMAT, "holds no trace");
}

static struct ilmap_error *conclude(struct walk *walk, const struct input_format **ret)
{
	TRY(check_one_trace(walk));
	if (walk->format->finish)
		TRY(walk->format->finish(walk->reading, walk->state));
	*ret = walk->format;
	if (!walk->trouble.code)
		return NULL;
	struct record_sink *sink = walk->reading->sink;
	sink->facts.cut = true;
	return sink->warn(sink, walk->trouble.code, "%s", walk->trouble.message);
}

struct ilmap_error *walk_source(struct reading *reading, struct source *source, const struct input_format **ret)
{
	CLEANUP(walk_deinit) struct walk walk = {.visitor.visit = visit, .reading = reading};
	TRY(visit(&walk.visitor, source));
	return conclude(&walk, ret);
}

struct ilmap_error *walk_path(struct reading *reading, const char *path, const struct input_format **ret)
{
	// The user named this path, so it may be a pipe. Without O_NONBLOCK, one with no writer could not be
	// cancelled.
	CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	struct stat status;
	if (fd < 0 || fstat(fd, &status))
		return error_from_errno("cannot open");
	if (!S_ISDIR(status.st_mode)) {
		struct fd_source source;
		TRY(fd_source_init(&source, reading, fd, path, path));
		return walk_source(reading, &source.source, ret);
	}
	CLEANUP(walk_deinit)
	struct walk walk = {.visitor.visit = visit, .reading = reading, .in_collection = true};
	TRY(visit_folder(&walk, path, strlen(path)));
	return conclude(&walk, ret);
}
