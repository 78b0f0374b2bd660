#include "consumer/export/perf/recording.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "consumer/export/native/symbol_file.h"

enum {
	BUFFER_SIZE = 256 * KIB, // A record has at most 64 KiB.
	MAX_FRONT_SIZE = 64 * MIB,
};

static struct ilmap_error *read_exactly(const struct recording *recording, void *buffer, size_t size,
					uint64_t offset)
{
	size_t count;
	TRY(file_read_at(recording->fd, buffer, size, offset, &count));
	return count == size ? NULL : error_new(ERROR_FORMAT, "perf.data shrank while it was read");
}

static struct ilmap_error *read_front(struct recording *recording, uint64_t size)
{
	if (size > MAX_FRONT_SIZE)
		return error_new(ERROR_LIMIT, "more than 64 MiB precede its records");
	recording->front.count = 0;
	if (!ARRAY_RESERVE(&recording->front, size))
		return error_no_memory();
	recording->front.count = size;
	return read_exactly(recording, recording->front.items, size, 0);
}

static struct ilmap_error *parse(struct recording *recording)
{
	struct perf_file *file = &recording->file;
	TRY(read_front(recording, MIN_OF(recording->size, PERF_HEADER_SIZE)));
	TRY(perf_header_parse(cursor_over(recording->front.items, recording->front.count), recording->size,
			      file));
	TRY(read_front(recording, file->data_offset));
	return perf_attributes_parse(view_over(recording->front.items, recording->front.count), file);
}

struct ilmap_error *recording_open(struct recording *recording, const char *path)
{
	struct stat status;
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return error_new(ERROR_UNSUPPORTED,
				 "%s: a pipe or a folder is not read; record to one file, without `-o -` or "
				 "--threads: " PERF_RECORD_COMMAND,
				 path);
	TRY(file_open_regular(path, &recording->fd, &recording->size));
	if (!(recording->buffer = malloc(BUFFER_SIZE)))
		return error_no_memory();
	return error_in(parse(recording), "%s", path);
}

void recording_deinit(struct recording *recording)
{
	closep(&recording->fd);
	array_deinit(&recording->front);
	perf_file_deinit(&recording->file);
	free(recording->buffer);
}

struct ilmap_error *recording_walk(struct recording *recording, record_visitor *visit, void *context)
{
	uint64_t end = recording->file.data_offset + recording->file.data_size;
	for (uint64_t offset = recording->file.data_offset; offset < end;) {
		size_t size = MIN_OF(end - offset, BUFFER_SIZE);
		TRY(read_exactly(recording, recording->buffer, size, offset));
		struct cursor records = cursor_over(recording->buffer, size);
		TRY(visit(context, &records));
		if (cursor_left(&records) == size)
			return error_new(ERROR_FORMAT, "the record at byte %" PRIu64 " of perf.data is damaged",
					 offset);
		offset += size - cursor_left(&records);
		TRY(export_progress(&recording->monitor, offset, end));
	}
	return NULL;
}

struct ilmap_error *recording_write_front(struct recording *recording, uint64_t growth, int fd)
{
	store_u64(recording->front.items + PERF_DATA_SIZE_OFFSET, recording->file.data_size + growth);
	return write_fully(fd, recording->front.items, recording->front.count);
}

struct ilmap_error *recording_write_back(struct recording *recording, uint64_t growth, int fd)
{
	uint64_t table = recording->file.data_offset + recording->file.data_size;
	for (uint64_t offset = table; offset < recording->size; offset += BUFFER_SIZE) {
		size_t size = MIN_OF(recording->size - offset, BUFFER_SIZE);
		TRY(read_exactly(recording, recording->buffer, size, offset));
		for (size_t i = 0; offset == table && i < recording->file.feature_count; i++) {
			uint8_t *section = recording->buffer + i * PERF_SECTION_SIZE;
			store_u64(section, load_u64(section) + growth);
		}
		TRY(write_fully(fd, recording->buffer, size));
	}
	return NULL;
}
