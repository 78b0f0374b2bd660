#include "consumer/input/open.h"

#include "consumer/input/formats.h"
#include "consumer/input/origins.h"
#include "consumer/input/walk.h"
#include "consumer/options.h"
#include "consumer/tables/join/join.h"
#include "consumer/tables/tables.h"

// A path if there is one, else a descriptor if there is one, else memory.
struct origin {
	const char *path;
	int fd;
	const void *bytes;
	size_t size;
};

static struct ilmap_error *read_origin(struct reading *reading, struct origin origin,
				       const struct input_format **ret)
{
	if (origin.path) {
		*ret = format_of_url(origin.path);
		return *ret ? (*ret)->read_url(reading, origin.path) : walk_path(reading, origin.path, ret);
	}
	if (origin.fd >= 0) {
		struct fd_source source;
		TRY(fd_source_init(&source, reading, origin.fd, "the input", NULL));
		return walk_source(reading, &source.source, ret);
	}
	struct memory_source source;
	TRY(memory_source_init(&source, reading, origin.bytes, origin.size));
	return walk_source(reading, &source.source, ret);
}

static struct ilmap_error *open_origin(struct origin origin, const struct ilmap_open_options *options,
				       struct event_tap *tap, struct ilmap **ret)
{
	struct reading reading = {.options = OPTIONS_FROM(struct ilmap_open_options, options),
				  .path = origin.path};
	CLEANUP(ilmap_closep) struct ilmap *map = NULL;
	CLEANUP(ilmap_closep) struct ilmap *dumped = NULL;
	CLEANUP(join_destroyp) struct join *join = NULL;
	TRY(tables_create(&map));
	TRY(tables_create(&dumped));
	TRY(join_create(map, (struct join_options){.pid = reading.options.pid, .tap = tap}, &join));
	reading.tables = dumped;
	reading.sink = join_sink(join);
	const struct input_format *format = NULL;
	TRY(read_origin(&reading, origin, &format));
	TRY(format->holds_tables ? tables_finish(dumped, reading.options.pid) : join_finish(join));
	*ret = format->holds_tables ? TAKE(dumped) : TAKE(map);
	return NULL;
}

struct ilmap_error *open_tapped(const char *path, int fd, const struct ilmap_open_options *options,
				struct event_tap *tap, struct ilmap **ret)
{
	if (!path && fd < 0)
		return error_new(ERROR_ARGUMENT, "neither a path nor a descriptor was given");
	struct ilmap_error *err = open_origin((struct origin){.path = path, .fd = fd}, options, tap, ret);
	return path ? error_in(err, "%s", path) : err;
}

struct ilmap_error *ilmap_open(const char *path, const struct ilmap_open_options *options, struct ilmap **ret)
{
	return open_tapped(path, -1, options, NULL, ret);
}

struct ilmap_error *ilmap_open_fd(int fd, const struct ilmap_open_options *options, struct ilmap **ret)
{
	return open_tapped(NULL, fd, options, NULL, ret);
}

struct ilmap_error *ilmap_open_memory(const void *bytes, size_t size, const struct ilmap_open_options *options,
				      struct ilmap **ret)
{
	return open_origin((struct origin){.fd = -1, .bytes = bytes, .size = size}, options, NULL, ret);
}
