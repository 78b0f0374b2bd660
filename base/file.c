#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

struct ilmap_error *file_open_regular(const char *path, int *fd, uint64_t *size)
{
	struct stat status;
	if (stat(path, &status))
		return error_from_errno("%s", path);
	if (!S_ISREG(status.st_mode))
		return error_new(ERROR_FORMAT, "%s: not a regular file", path);
	// Without O_NONBLOCK, a FIFO put there since the check would still block.
	*fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (*fd < 0)
		return error_from_errno("%s", path);
	if (size)
		*size = (uint64_t)status.st_size;
	return NULL;
}

struct ilmap_error *file_read_at(int fd, void *buffer, size_t size, uint64_t offset, size_t *ret)
{
	for (*ret = 0; *ret < size;) {
		ssize_t count = pread(fd, (char *)buffer + *ret, size - *ret, (off_t)(offset + *ret));
		if (count > 0)
			*ret += (size_t)count;
		else if (count == 0)
			break;
		else if (errno != EINTR)
			return error_from_errno("cannot read");
	}
	return NULL;
}
