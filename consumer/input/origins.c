#include "consumer/input/origins.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"

enum {
	POLL_INTERVAL_MS = 100
};

// A pipe's usual 64 KiB make writer and reader wake each other all the time.
#define PIPE_SIZE (1 * MIB)

struct ilmap_error *reading_poll(struct reading *reading)
{
	const struct ilmap_monitor *monitor = &reading->options.monitor;
	if (monitor->progress)
		monitor->progress(monitor->context, reading->bytes_done,
				  reading->bytes_total ? MAX_OF(reading->bytes_total, reading->bytes_done) : 0);
	enum ilmap_action action = monitor->cancel ? monitor->cancel(monitor->context) : ILMAP_CONTINUE;
	reading->stopped |= action == ILMAP_STOP;
	return action == ILMAP_CANCEL ? error_new(ERROR_CANCELLED, "cancelled") : NULL;
}

static struct ilmap_error *fill_from_fd(struct source *source, void *buffer, size_t size, size_t *ret)
{
	struct fd_source *self = CONTAINER_OF(source, struct fd_source, source);
	for (*ret = 0;;) {
		TRY(reading_poll(self->reading));
		if (self->reading->stopped)
			return NULL;
		if (!source->read_at &&
		    poll(&(struct pollfd){.fd = self->fd, .events = POLLIN}, 1, POLL_INTERVAL_MS) <= 0)
			continue;
		ssize_t count = read(self->fd, buffer, size);
		if (count >= 0) {
			*ret = (size_t)count;
			self->reading->bytes_done += *ret;
			return NULL;
		}
		if (errno != EINTR && errno != EAGAIN)
			return error_from_errno("cannot read");
	}
}

static struct ilmap_error *read_fd_at(struct source *source, void *buffer, size_t size, uint64_t offset,
				      size_t *ret)
{
	struct fd_source *self = CONTAINER_OF(source, struct fd_source, source);
	return file_read_at(self->fd, buffer, size, self->base + offset, ret);
}

struct ilmap_error *fd_source_init(struct fd_source *source, struct reading *reading, int fd, const char *name,
				   const char *path)
{
	*source = (struct fd_source){
		.source = {.fill = fill_from_fd, .name = name}, .reading = reading, .fd = fd};
	struct stat status;
	if (fstat(fd, &status))
		return error_from_errno("cannot read");
	off_t base = S_ISREG(status.st_mode) ? lseek(fd, 0, SEEK_CUR) : -1;
	if (base >= 0 && base <= status.st_size) {
		source->base = (uint64_t)base;
		source->source.read_at = read_fd_at;
		source->source.size = (uint64_t)(status.st_size - base);
		source->source.path = path;
		reading->bytes_total = reading->bytes_done + source->source.size;
	}
	if (S_ISFIFO(status.st_mode))
		fcntl(fd, F_SETPIPE_SZ, (int)PIPE_SIZE);
	return source_read_head(&source->source);
}

static struct ilmap_error *read_memory_at(struct source *source, void *buffer, size_t size, uint64_t offset,
					  size_t *ret)
{
	*ret = offset < source->size ? (size_t)MIN_OF(size, source->size - offset) : 0;
	if (*ret)
		memcpy(buffer, CONTAINER_OF(source, struct memory_source, source)->bytes + offset, *ret);
	return NULL;
}

static struct ilmap_error *fill_from_memory(struct source *source, void *buffer, size_t size, size_t *ret)
{
	struct memory_source *self = CONTAINER_OF(source, struct memory_source, source);
	TRY(reading_poll(self->reading));
	TRY(read_memory_at(source, buffer, self->reading->stopped ? 0 : size, self->position, ret));
	self->position += *ret;
	self->reading->bytes_done += *ret;
	return NULL;
}

struct ilmap_error *memory_source_init(struct memory_source *source, struct reading *reading, const void *bytes,
				       size_t size)
{
	*source = (struct memory_source){
		.source = {.fill = fill_from_memory,
			   .read_at = read_memory_at,
			   .size = size,
			   .name = "the input"},
		.reading = reading,
		.bytes = bytes,
	};
	reading->bytes_total = size;
	return source_read_head(&source->source);
}
