#include "consumer/symbols/files/file_view.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"

#define BLOCK_SIZE (16 * KIB)
// Far above any core file, and well within the address space.
#define FILE_SIZE_LIMIT (UINT64_C(1) << 42)

struct lazy_file {
	struct view_source source;
	pthread_mutex_t lock;
	struct stat status;
	char *path;
	uint8_t *bytes; // Address space for the whole file, of which only the blocks that are read take memory.
	atomic_bool is_read[];
};

static struct ilmap_error *open_and_describe(const char *path, int *fd, struct stat *status)
{
	TRY(file_open_regular(path, fd, NULL));
	return fstat(*fd, status) ? error_from_errno("%s", path) : NULL;
}

static bool is_unchanged(const struct stat *then, const struct stat *now)
{
	return then->st_dev == now->st_dev && then->st_ino == now->st_ino && then->st_size == now->st_size &&
	       then->st_mtim.tv_sec == now->st_mtim.tv_sec && then->st_mtim.tv_nsec == now->st_mtim.tv_nsec;
}

static bool read_blocks(struct lazy_file *file, size_t block, size_t end)
{
	CLEANUP(closep) int fd = -1;
	struct stat status;
	CLEANUP(error_destroyp) struct ilmap_error *err = open_and_describe(file->path, &fd, &status);
	if (err || !is_unchanged(&file->status, &status))
		return false;
	for (; block < end; block++) {
		if (file->is_read[block])
			continue;
		size_t offset = block * BLOCK_SIZE, size = MIN_OF(BLOCK_SIZE, (size_t)status.st_size - offset),
		       got;
		err = file_read_at(fd, file->bytes + offset, size, offset, &got);
		if (err || got < size)
			return false;
		file->is_read[block] = true;
	}
	return true;
}

static bool fetch(struct view_source *source, const uint8_t *bytes, size_t size)
{
	struct lazy_file *file = CONTAINER_OF(source, struct lazy_file, source);
	size_t offset = (size_t)(bytes - file->bytes);
	size_t block = offset / BLOCK_SIZE, end = (offset + size + BLOCK_SIZE - 1) / BLOCK_SIZE;
	while (block < end && file->is_read[block])
		block++;
	if (block == end)
		return true;
	pthread_mutex_lock(&file->lock);
	bool done = read_blocks(file, block, end);
	pthread_mutex_unlock(&file->lock);
	return done;
}

struct ilmap_error *file_view_open(const char *path, struct view *ret)
{
	CLEANUP(closep) int fd = -1;
	struct stat status;
	*ret = (struct view){0};
	TRY(open_and_describe(path, &fd, &status));
	if ((uint64_t)status.st_size > MIN_OF(FILE_SIZE_LIMIT, SIZE_MAX / 2))
		return error_new(ERROR_LIMIT, "%s: the file is too large", path);
	size_t size = (size_t)status.st_size, blocks = size / BLOCK_SIZE + 1;
	if (!size)
		return NULL;
	// An absolute path still names the file after the caller has changed its working folder.
	CLEANUP(freep) char *absolute = realpath(path, NULL);
	if (!absolute)
		return errno == ENOMEM ? error_no_memory() : error_from_errno("%s", path);
	struct lazy_file *file = calloc(1, sizeof(*file) + blocks * sizeof(file->is_read[0]));
	if (!file)
		return error_no_memory();
	file->bytes =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (file->bytes == MAP_FAILED) {
		free(file);
		return error_no_memory();
	}
	madvise(file->bytes, size, MADV_NOHUGEPAGE);
	file->source.fetch = fetch;
	file->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	file->status = status;
	file->path = TAKE(absolute);
	*ret = view_over(file->bytes, size);
	ret->source = &file->source;
	return NULL;
}

void file_view_close(struct view *view)
{
	if (view->source) {
		struct lazy_file *file = CONTAINER_OF(view->source, struct lazy_file, source);
		munmap(file->bytes, view->size);
		free(file->path);
		free(file);
	}
	*view = (struct view){0};
}
