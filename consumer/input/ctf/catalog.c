#include "consumer/input/ctf/catalog.h"

#include "base/file.h"
#include "base/writer.h"

enum {
	CHUNK_SIZE = 256 * KIB,
	LISTED_RECORDINGS = 10,
};

static struct ctf_uuid uuid_key(const uint8_t *uuid)
{
	struct ctf_uuid key;
	memcpy(key.bytes, uuid, sizeof(key.bytes));
	return key;
}

static struct ctf_trace *trace_for(struct ctf_catalog *catalog, const uint8_t *uuid)
{
	return HASH_GET_OR_ADD(catalog->traces, uuid_key(uuid));
}

const struct ctf_trace *ctf_catalog_find(const struct ctf_catalog *catalog, const uint8_t *uuid)
{
	const struct ctf_trace *trace = HASH_GET(catalog->traces, uuid_key(uuid));
	return trace && trace->name ? trace : NULL;
}

static struct ilmap_error *read_metadata(struct source *part, struct bytes *ret)
{
	for (size_t count = CHUNK_SIZE; count == CHUNK_SIZE; ret->count += count) {
		if (ret->count > RECORD_BLOCK_LIMIT)
			return error_new(ERROR_LIMIT, "the CTF metadata is above %zu MiB",
					 RECORD_BLOCK_LIMIT / MIB);
		if (!ARRAY_RESERVE(ret, CHUNK_SIZE))
			return error_no_memory();
		TRY(source_read(part, ret->items + ret->count, CHUNK_SIZE, &count));
	}
	return NULL;
}

static struct ilmap_error *add_metadata(struct ctf_catalog *catalog, struct source *part, const char *name)
{
	CLEANUP(array_deinit) struct bytes bytes = {0};
	CLEANUP(arena_deinit) struct arena arena = {0};
	struct ctf_metadata metadata;
	TRY(read_metadata(part, &bytes));
	TRY(ctf_metadata_parse(cursor_over(bytes.items, bytes.count), &arena, &metadata));
	struct ctf_trace *trace = trace_for(catalog, metadata.uuid);
	if (!trace)
		return error_no_memory();
	if (metadata.length > trace->metadata.length) {
		arena_deinit(&trace->arena);
		trace->name = name;
		trace->metadata = metadata;
		trace->arena = arena;
		arena = (struct arena){0};
	}
	return NULL;
}

static struct ilmap_error *copy_to_spool(struct spool *spool, struct source *part, struct ctf_file *file)
{
	CLEANUP(freep) void *chunk = malloc(CHUNK_SIZE);
	if (!chunk)
		return error_no_memory();
	file->offset = spool->size;
	for (size_t count = CHUNK_SIZE; count == CHUNK_SIZE;) {
		TRY(source_read(part, chunk, CHUNK_SIZE, &count));
		TRY(spool_append(spool, chunk, count));
	}
	file->size = spool->size - file->offset;
	return NULL;
}

static struct ilmap_error *add_stream(struct ctf_catalog *catalog, struct source *part, const char *name)
{
	struct ctf_file file = {.name = name, .size = part->size};
	const uint8_t *uuid = ctf_stream_uuid(part->head, part->head_size);
	if (uuid && !(file.trace = trace_for(catalog, uuid)))
		return error_no_memory();
	if (file.trace && file.trace->name && !ctf_trace_is_read(file.trace))
		return NULL;
	if (!part->path)
		TRY(copy_to_spool(&catalog->spool, part, &file));
	else if (!(file.path = arena_strdup(&catalog->names, part->path)))
		return error_no_memory();
	return ARRAY_PUSH(&catalog->files, file) ? NULL : error_no_memory();
}

struct ilmap_error *ctf_catalog_add(struct ctf_catalog *catalog, struct source *part)
{
	const char *name = arena_strdup(&catalog->names, part->name);
	if (!name)
		return error_no_memory();
	if (ctf_is_metadata(part->head, part->head_size))
		return add_metadata(catalog, part, name);
	return add_stream(catalog, part, name);
}

// The length of the name up to the folder that LTTng was told to write to.
static int output_folder_length(const char *name)
{
	int length = 0;
	for (const char *at = name; (at = strstr(at, "/ust/")); at++)
		length = (int)(at - name);
	return length;
}

static bool same_recording(const struct ctf_trace *a, const struct ctf_trace *b)
{
	if (a->metadata.session && b->metadata.session)
		return !strcmp(a->metadata.session, b->metadata.session);
	int length = output_folder_length(a->name);
	return length == output_folder_length(b->name) && !strncmp(a->name, b->name, (size_t)length);
}

static struct ilmap_error *list_recordings(const struct ctf_trace *const *recordings, size_t count)
{
	CLEANUP(writer_deinit) struct writer list = {0};
	for (size_t i = 0; i < count; i++) {
		const char *name = recordings[i]->name, *session = recordings[i]->metadata.session;
		int length = output_folder_length(name);
		write_format(&list, "%s%.*s", i ? ", " : "", length ? length : (int)strlen(name), name);
		if (session)
			write_format(&list, " (%s)", session);
	}
	if (list.failed)
		return error_no_memory();
	return error_new(ERROR_AMBIGUOUS, "there are several LTTng recordings, so name one: %.*s%s",
			 (int)list.bytes.count, (const char *)list.bytes.items,
			 count == LISTED_RECORDINGS ? ", ..." : "");
}

static struct ilmap_error *explain_nothing_to_read(const struct ctf_catalog *catalog)
{
	ARRAY_FOREACH (file, &catalog->files) {
		if (!file->trace || !file->trace->name)
			return error_new(
				ERROR_FORMAT,
				"%s: the metadata of this LTTng stream is missing or cut short; it takes the "
				"whole output folder, with its file `metadata`",
				file->name);
	}
	for (const struct ctf_trace *trace = catalog->traces; trace; trace = trace->hh.next) {
		if (trace->name && trace->metadata.domain == CTF_DOMAIN_FOREIGN)
			return error_new(ERROR_UNSUPPORTED, "%s: this CTF trace was not written by LTTng",
					 trace->name);
	}
	return NULL; // Only the kernel was traced, which makes an empty trace.
}

struct ilmap_error *ctf_catalog_check(const struct ctf_catalog *catalog)
{
	const struct ctf_trace *recordings[LISTED_RECORDINGS];
	size_t count = 0;
	for (const struct ctf_trace *trace = catalog->traces; trace; trace = trace->hh.next) {
		bool is_new = ctf_trace_is_read(trace) && count < COUNT_OF(recordings);
		for (size_t i = 0; i < count && is_new; i++)
			is_new = !same_recording(recordings[i], trace);
		if (is_new)
			recordings[count++] = trace;
	}
	if (count > 1)
		return list_recordings(recordings, count);
	return count ? NULL : explain_nothing_to_read(catalog);
}

struct ilmap_error *ctf_catalog_read(struct ctf_catalog *catalog, const struct ctf_file *file, void *buffer,
				     size_t size, uint64_t offset, size_t *ret)
{
	if (file->path && file->path != catalog->open_path) {
		int fd;
		TRY(file_open_regular(file->path, &fd, NULL));
		closep(&catalog->open_fd);
		catalog->open_fd = fd;
		catalog->open_path = file->path;
	}
	size = offset < file->size ? (size_t)MIN_OF(size, file->size - offset) : 0;
	if (!file->path)
		return spool_read(&catalog->spool, buffer, *ret = size, file->offset + offset);
	return error_in(file_read_at(catalog->open_fd, buffer, size, offset, ret), "%s", file->name);
}

static void trace_destroy(struct ctf_trace *trace)
{
	arena_deinit(&trace->arena);
	free(trace);
}

void ctf_catalog_deinit(struct ctf_catalog *catalog)
{
	HASH_DESTROY(catalog->traces, trace_destroy);
	array_deinit(&catalog->files);
	arena_deinit(&catalog->names);
	spool_deinit(&catalog->spool);
	closep(&catalog->open_fd);
}
