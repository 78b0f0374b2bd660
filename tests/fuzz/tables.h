// Puts finished tables through all that reads them, and aborts if one breaks a promise.
#pragma once

#include <ilmap/ilmap.h>
#include <stdio.h>
#include <sys/mman.h>

#include "consumer/tables/tables.h"
#include "tests/fuzz/target.h"

static inline void look_up_each_version(const struct ilmap *map)
{
	ARRAY_FOREACH (item, &map->versions) {
		const struct ilmap_version *version = *item;
		require(version->index == (size_t)(item - map->versions.items));
		for (uint32_t flags = 0; flags <= ILMAP_QUERY_TIME; flags++) {
			struct ilmap_query query = {
				.address = version->start, .time_ns = version->seen_ns, .flags = flags};
			struct ilmap_answer answer;
			CLEANUP(error_destroyp) struct ilmap_error *err = ilmap_lookup(map, &query, &answer);
			require(err || flags || !version->size || version->start == UINT64_MAX ||
				answer.version);
			require(err || !answer.version || answer.native_offset < answer.version->size);
		}
	}
}

// Whatever a trace gives, its dump can be read back.
static inline void exercise_tables(const struct ilmap *map)
{
	look_up_each_version(map);
	CLEANUP(closep) int fd = memfd_create("dump", MFD_CLOEXEC);
	require(!ilmap_dump(
		map, &(struct ilmap_dump_options){.size = sizeof(struct ilmap_dump_options), .threads = 1},
		fd));
	lseek(fd, 0, SEEK_SET);
	CLEANUP(ilmap_closep) struct ilmap *again = NULL;
	struct ilmap_error *err = ilmap_open_fd(
		fd, &(struct ilmap_open_options){.size = sizeof(struct ilmap_open_options), .threads = 1},
		&again);
	if (err)
		fprintf(stderr, "%s\n", err->message);
	require(!err && again->versions.count == map->versions.count);
}
