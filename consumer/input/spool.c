#include "consumer/input/spool.h"

#include "base/file.h"
#include "base/temporary.h"
#include "base/writer.h"

struct ilmap_error *spool_append(struct spool *spool, const void *bytes, size_t size)
{
	if (!spool->has_file)
		TRY(temporary_file_create(&spool->fd));
	spool->has_file = true;
	spool->size += size;
	return error_in(write_fully(spool->fd, bytes, size), "unpacking into %s", temporary_folder());
}

struct ilmap_error *spool_read(const struct spool *spool, void *buffer, size_t size, uint64_t offset)
{
	size_t count;
	TRY(file_read_at(spool->fd, buffer, size, offset, &count));
	return count == size ? NULL : error_new(ERROR_FORMAT, "a temporary file shrank");
}

void spool_deinit(struct spool *spool)
{
	if (spool->has_file)
		close(spool->fd);
	*spool = (struct spool){0};
}
