// Reads a dump, and uses every table that it gave.
#include <fcntl.h>

#include <ilmap/ilmap.h>

#include "base/error.h"
#include "tests/fuzz/target.h"

static struct ilmap_error *use_tables(const struct ilmap *map, struct ilmap_resolver *resolver, int fd)
{
	const struct ilmap_version *version;
	for (size_t i = 0; (version = ilmap_version_at(map, i)); i++) {
		struct ilmap_query query = {.address = version->start + version->size / 2};
		struct ilmap_answer_options options = {.size = sizeof(options), .json = i % 2, .threads = 1};
		TRY(ilmap_answer_queries(map, resolver, &options, &query, 1, fd,
					 &(struct ilmap_answer_totals){0}));
	}
	struct ilmap_dump_options options = {.size = sizeof(options), .threads = 1, .resolver = resolver};
	TRY(ilmap_dump(map, &options, fd));
	struct ilmap_export_options export = {.size = sizeof(export), .threads = 1};
	for (; export.format <= ILMAP_EXPORT_PERF_MAP; export.format++)
		TRY(ilmap_export(map, resolver, &export, fd, NULL));
	return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct ilmap *map = NULL;
	struct ilmap_resolver *resolver = NULL;
	CLEANUP(closep) int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	struct ilmap_error *err = ilmap_open_memory(data, size, NULL, &map);
	err = err ?: ilmap_resolver_create(map, NULL, &resolver);
	error_destroy(err ?: use_tables(map, resolver, fd));
	ilmap_resolver_destroy(resolver);
	ilmap_close(map);
	return 0;
}
