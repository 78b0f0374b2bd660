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

// The traces, or the dumps, that a walk has met. Only the first is read.
struct finds {
	const struct input_format *format;
	void *state;
	size_t count, parts;
	struct writer names;
	struct wrapper_trouble trouble; // Of a wrapper that held a part.
};

struct walk {
	struct visitor visitor;
	struct reading *reading;
	// A dump counts only where there is no trace, since people keep it beside the one that it was made
	// from.
	struct finds traces, dumps;
	struct ilmap_error *dump_error;
	bool surveying; // Nothing is read but first bytes.
	bool trace_is_due;
	const struct input_format *empty_format; // Going by the folders alone.
	unsigned nesting;
	bool in_collection;	       // Of files, where one that is no trace is passed over.
	const struct wrapper *wrapper; // The one that the current source comes straight out of.
};

static void finds_deinit(struct finds *finds)
{
	if (finds->state && finds->format->destroy)
		finds->format->destroy(finds->state);
	writer_deinit(&finds->names);
}

static void walk_deinit(struct walk *walk)
{
	finds_deinit(&walk->traces);
	finds_deinit(&walk->dumps);
	error_destroy(walk->dump_error);
}

static struct ilmap_error *take_part(struct walk *walk, struct finds *finds, const struct input_format *format,
				     struct source *source)
{
	bool same_trace = finds->format == format && format->has_parts;
	finds->parts++;
	if (!same_trace && finds->count++ < TRACES_TO_LIST)
		write_format(&finds->names, "%s%s (%s)", finds->count > 1 ? ", " : "", source->name,
			     format->name);
	if (finds->count > 1)
		return NULL;
	finds->format = format;
	struct ilmap_error *err =
		walk->surveying ? NULL : format->read_part(walk->reading, &finds->state, source);
	return walk->in_collection ? error_in(err, "%s", source->name) : err;
}

static struct ilmap_error *take_dump(struct walk *walk, const struct input_format *format,
				     struct source *source)
{
	if (walk->traces.count || walk->trace_is_due)
		return NULL;
	struct ilmap_error *err = take_part(walk, &walk->dumps, format, source);
	if (!err || !walk->in_collection || (err->code != ERROR_FORMAT && err->code != ERROR_UNSUPPORTED))
		return err;
	walk->dump_error = err;
	return NULL;
}

// Whether every member's first bytes can be had without expanding all the others.
static bool is_quick_to_list(const struct wrapper *wrapper, const struct source *source)
{
	return wrapper == &compression_wrapper || (wrapper == &zip_wrapper && source->read_at);
}

static struct ilmap_error *unwrap(struct walk *walk, const struct wrapper *wrapper, struct source *source)
{
	if (walk->surveying && !is_quick_to_list(wrapper, source))
		return NULL;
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

	bool held_trace = walk->traces.parts > outside.traces.parts;
	bool held_parts = held_trace || walk->dumps.parts > outside.dumps.parts;
	if (trouble.code && held_parts)
		(held_trace ? &walk->traces : &walk->dumps)->trouble = trouble;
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
	const struct input_format *format = format_of_bytes(source->head, source->head_size);
	if (!format && walk->in_collection && source->head_size)
		format = format_of_damaged_part(source->path ?: source->name);
	if (format)
		return format->holds_tables ? take_dump(walk, format, source)
					    : take_part(walk, &walk->traces, format, source);
	return walk->in_collection ? NULL : not_a_trace(source->head, source->head_size);
}

static void note_folder(struct visitor *visitor, const char *path)
{
	struct walk *walk = CONTAINER_OF(visitor, struct walk, visitor);
	walk->empty_format = walk->empty_format ?: format_of_empty_folder(path);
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
	note_folder(&walk->visitor, path);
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

static struct ilmap_error *refuse_several(const struct finds *finds)
{
	const struct bytes *names = &finds->names.bytes;
	if (finds->count <= 1)
		return NULL;
	if (finds->names.failed)
		return error_no_memory();
	return error_new(ERROR_AMBIGUOUS, "holds %zu unrelated traces; name one of them: %.*s%s", finds->count,
			 (int)names->count, (char *)names->items,
			 finds->count > TRACES_TO_LIST ? ", and more" : "");
}

static struct ilmap_error *conclude_trace(struct reading *reading, const struct finds *traces)
{
	TRY(refuse_several(traces));
	struct ilmap_error *err =
		traces->format->finish ? traces->format->finish(reading, traces->state) : NULL;
	if (!traces->trouble.code)
		return err;
	TRY(error_in(err, "%s", traces->trouble.message));
	reading->sink->facts.cut = true;
	return reading->sink->warn(reading->sink, traces->trouble.code, "%s", traces->trouble.message);
}

// Unlike a trace, a dump is whole or refused.
static struct ilmap_error *conclude_dump(struct walk *walk)
{
	TRY(refuse_several(&walk->dumps));
	if (walk->dumps.trouble.code)
		return error_new(ERROR_FORMAT, "%s", walk->dumps.trouble.message);
	return TAKE(walk->dump_error);
}

static struct ilmap_error *conclude(struct walk *walk, const struct input_format **ret)
{
	*ret = walk->traces.format ?: walk->dumps.format;
	if (*ret)
		return walk->traces.format ? conclude_trace(walk->reading, &walk->traces) : conclude_dump(walk);
	if ((*ret = walk->empty_format))
		return walk->empty_format->finish(walk->reading, NULL);
	return error_new(ERROR_FORMAT, "holds no trace");
}

// A source, or else a folder.
struct root {
	struct source *source;
	const char *folder;
};

static struct ilmap_error *visit_root(struct walk *walk, struct root root)
{
	walk->visitor = (struct visitor){.visit = visit, .note_folder = note_folder};
	walk->in_collection = !root.source;
	return root.source ? visit(&walk->visitor, root.source)
			   : visit_folder(walk, root.folder, strlen(root.folder));
}

// Refuses unrelated traces before gigabytes of the first have been read.
static struct ilmap_error *survey(struct walk *walk, struct root root)
{
	struct reading uncounted = *walk->reading;
	uncounted.options.monitor.progress = NULL;
	CLEANUP(walk_deinit) struct walk first = {.reading = &uncounted, .surveying = true};
	TRY(visit_root(&first, root));
	walk->reading->stopped = uncounted.stopped;
	walk->trace_is_due = first.traces.count;
	return refuse_several(&first.traces);
}

static struct ilmap_error *walk_root(struct reading *reading, struct root root, const struct input_format **ret)
{
	CLEANUP(walk_deinit) struct walk walk = {.reading = reading};
	const struct source *source = root.source;
	// These two can be walked twice.
	if (!source || (source->read_at && zip_wrapper.recognise(source->head, source->head_size)))
		TRY(survey(&walk, root));
	TRY(visit_root(&walk, root));
	return conclude(&walk, ret);
}

struct ilmap_error *walk_source(struct reading *reading, struct source *source, const struct input_format **ret)
{
	return walk_root(reading, (struct root){.source = source}, ret);
}

struct ilmap_error *walk_path(struct reading *reading, const char *path, const struct input_format **ret)
{
	// The user named this path, so it may be a pipe. Without O_NONBLOCK, one with no writer could not be
	// cancelled.
	CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	struct stat status;
	if (fd < 0 || fstat(fd, &status))
		return error_from_errno("cannot open");
	if (S_ISDIR(status.st_mode))
		return walk_root(reading, (struct root){.folder = path}, ret);
	struct fd_source source;
	TRY(fd_source_init(&source, reading, fd, path, path));
	return walk_source(reading, &source.source, ret);
}
