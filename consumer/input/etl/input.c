// Finds the files of an ETW recording, and checks that they are one.
#include <dirent.h>
#include <fnmatch.h>

#include "base/file.h"
#include "base/text.h"
#include "base/writer.h"
#include "consumer/input/etl/recording.h"

enum {
	MAX_FILES = 256,
	MAX_FILES_LISTED = 20,
};

struct disk_file {
	struct fd_source source;
	struct disk_file *next;
};

struct etl_state {
	struct etl_recording recording;
	struct disk_file *open_files;
	bool done;
};

static struct ilmap_error *add_file(struct etl_recording *recording, const char *name, const char *path,
				    const struct etl_logfile *logfile)
{
	if (recording->files.count == MAX_FILES)
		return error_new(ERROR_LIMIT, "more than %d ETW logs; name those of one recording", MAX_FILES);
	struct etl_file file = {
		.name = arena_strdup(&recording->names, name),
		.path = path ? arena_strdup(&recording->names, path) : NULL,
		.logfile = *logfile,
	};
	return file.name && (file.path || !path) && ARRAY_PUSH(&recording->files, file) ? NULL
											: error_no_memory();
}

// Counts the files that are linked to the first, directly or through others.
static size_t count_related(const struct etl_recording *recording)
{
	const struct etl_file *files = recording->files.items;
	bool found[MAX_FILES] = {true};
	size_t queue[MAX_FILES] = {0}, count = 1;
	for (size_t done = 0; done < count; done++) {
		for (size_t i = 0; i < recording->files.count; i++) {
			if (!found[i] &&
			    (found[i] = etl_same_recording(&files[queue[done]].logfile, &files[i].logfile)))
				queue[count++] = i;
		}
	}
	return count;
}

static struct ilmap_error *require_one_recording(const struct etl_recording *recording)
{
	size_t count = recording->files.count;
	if (count_related(recording) == count)
		return NULL;
	CLEANUP(writer_deinit) struct writer list = {0};
	for (size_t i = 0; i < MIN_OF(count, (size_t)MAX_FILES_LISTED); i++)
		write_format(&list, "%s%s", i ? ", " : "", recording->files.items[i].name);
	if (count > MAX_FILES_LISTED)
		write_format(&list, " and %zu more", count - MAX_FILES_LISTED);
	return list.failed ? error_no_memory()
			   : error_new(ERROR_AMBIGUOUS,
				       "these ETW logs were not recorded together, so name one: %.*s",
				       (int)list.bytes.count, list.bytes.items);
}

// Of X.etl, X.kernel*.etl, X.clr*.etl and X.user*.etl, gives the length of X; 0 for any other name.
static size_t stem_length(const char *name)
{
	static const char *const parts[] = {".kernel*.etl", ".clr*.etl", ".user*.etl", ".etl"};
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		for (size_t length = strlen(name); length > 0; length--) {
			if (fnmatch(parts[i], name + length, FNM_CASEFOLD) == 0)
				return length;
		}
	}
	return 0;
}

static bool joins(const struct etl_recording *recording, const struct etl_logfile *logfile)
{
	ARRAY_FOREACH (file, &recording->files) {
		if (etl_same_recording(&file->logfile, logfile))
			return true;
	}
	return false;
}

// A file that only has the name of a part may be left over from an earlier recording.
static struct ilmap_error *add_sibling(struct etl_recording *recording, const char *path)
{
	CLEANUP(closep) int fd = -1;
	uint8_t head[SOURCE_HEAD_SIZE];
	size_t size = 0;
	CLEANUP(error_destroyp) struct ilmap_error *err = file_open_regular(path, &fd, NULL);
	if (!err)
		err = file_read_at(fd, head, sizeof(head), 0, &size);
	struct etl_logfile logfile;
	bool is_log = !err && etl_logfile_decode(head, size, &logfile);
	if (is_log && joins(recording, &logfile))
		return add_file(recording, path, path, &logfile);
	if (err && err->code == ERROR_NO_MEMORY)
		return TAKE(err);
	struct record_sink *sink = recording->reading->sink;
	return sink->warn(sink, "part_ignored", "%s was left out: it is %s", path_base_name(path),
			  is_log ? "from another recording" : "not a readable ETW log");
}

struct listing {
	struct dirent **entries;
	int count;
};

static void listing_deinit(struct listing *listing)
{
	for (int i = 0; i < listing->count; i++)
		free(listing->entries[i]);
	free(listing->entries);
}

// Descending, which puts a rundown (clr) after the kernel's log, whose time span links it to the others.
static int by_name_descending(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*b)->d_name, (*a)->d_name);
}

static struct ilmap_error *add_siblings(struct etl_recording *recording, const char *path)
{
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
	size_t stem = stem_length(name);
	if (!stem)
		return NULL;
	const char *folder = slash ? arena_strndup(&recording->names, path, (size_t)(name - path)) : "./";
	if (!folder)
		return error_no_memory();
	// A folder that cannot be listed is no reason to refuse the named file.
	CLEANUP(listing_deinit) struct listing listing = {0};
	listing.count = scandir(folder, &listing.entries, NULL, by_name_descending);
	for (int i = 0; i < listing.count; i++) {
		const char *other = listing.entries[i]->d_name;
		if (strncmp(other, name, stem) != 0 || stem_length(other) != stem || strcmp(other, name) == 0)
			continue;
		const char *sibling = arena_printf(&recording->names, "%s%s", folder, other);
		TRY(sibling ? add_sibling(recording, sibling) : error_no_memory());
	}
	return NULL;
}

static struct ilmap_error *open_from_disk(struct etl_state *state, struct etl_file *file)
{
	struct disk_file *disk = ARENA_NEW(&state->recording.names, struct disk_file, 1);
	if (!disk)
		return error_no_memory();
	int fd;
	TRY(file_open_regular(file->path, &fd, NULL));
	*disk = (struct disk_file){.source.fd = fd, .next = state->open_files};
	state->open_files = disk;
	file->source = &disk->source.source;
	return fd_source_init(&disk->source, state->recording.reading, fd, file->name, file->path);
}

static struct ilmap_error *finish(UNUSED struct reading *reading, void *opaque)
{
	struct etl_state *state = opaque;
	struct etl_recording *recording = &state->recording;
	if (state->done)
		return NULL;
	state->done = true;
	TRY(require_one_recording(recording));
	for (uint32_t i = 0; i < recording->files.count; i++) {
		struct etl_file *file = &recording->files.items[i];
		if (file->path)
			TRY(open_from_disk(state, file));
		struct ilmap_error *err = file->source ? etl_index_file(recording, i) : NULL;
		if (err)
			return recording->files.count > 1 ? error_in(err, "%s", path_base_name(file->name))
							  : err;
	}
	TRY(etl_index_sort(recording));
	return etl_replay(recording);
}

static struct ilmap_error *read_part(struct reading *reading, void **opaque, struct source *part)
{
	if (!*opaque && !(*opaque = calloc(1, sizeof(struct etl_state))))
		return error_no_memory();
	struct etl_state *state = *opaque;
	struct etl_recording *recording = &state->recording;
	recording->reading = reading;
	struct etl_logfile logfile;
	if (!etl_logfile_decode(part->head, part->head_size, &logfile))
		return error_new(ERROR_FORMAT, "the header of this ETW log is cut off or damaged");
	if (logfile.buffer_size > RECORD_BLOCK_LIMIT || etl_buffer_decode(part->head).size > RECORD_BLOCK_LIMIT)
		return error_new(ERROR_LIMIT, "the buffers of this ETW log are above the limit of %zu MiB",
				 RECORD_BLOCK_LIMIT / MIB);
	uint32_t number = (uint32_t)recording->files.count;
	TRY(add_file(recording, part->name, part->read_at ? part->path : NULL, &logfile));
	if (!part->read_at)
		return etl_index_stream(recording, number, part);
	if (part->path)
		return reading->path && strcmp(reading->path, part->path) == 0
			       ? add_siblings(recording, part->path)
			       : NULL;
	// Memory or a descriptor: it is the whole input, and cannot be opened again later.
	recording->files.items[number].source = part;
	return finish(reading, state);
}

static void destroy(void *opaque)
{
	struct etl_state *state = opaque;
	for (const struct disk_file *disk = state->open_files; disk; disk = disk->next)
		close(disk->source.fd);
	ARRAY_FOREACH (slot, &state->recording.slots)
		free(slot->run);
	spool_deinit(&state->recording.spool);
	array_deinit(&state->recording.slots);
	array_deinit(&state->recording.files);
	arena_deinit(&state->recording.names);
	free(state);
}

const struct input_format etl_input = {
	.name = "etl",
	.recognise = etl_recognise,
	.has_parts = true,
	.read_part = read_part,
	.finish = finish,
	.destroy = destroy,
};
