// lookups TRACE COUNT: looks up random bytes of random versions, each at a time when its version was there,
// and prints the seconds that this took on one thread, building the index included.
#include <stdio.h>
#include <time.h>

#include <ilmap/ilmap.h>

#include "base/macros.h"
#include "bench/programs/check.h"

static double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static struct ilmap_query random_query(const struct ilmap *map)
{
	const struct ilmap_version *version =
		ilmap_version_at(map, (size_t)random() % ilmap_version_count(map));
	return (struct ilmap_query){
		.address = version->start + (uint64_t)random() % MAX_OF(version->size, 1),
		.time_ns = version->seen_ns,
		.flags = ILMAP_QUERY_TIME,
	};
}

static int time_lookups(const struct ilmap *map, size_t count)
{
	struct ilmap_query *queries = ilmap_version_count(map) ? calloc(count, sizeof(*queries)) : NULL;
	if (!queries)
		return 1;
	for (size_t i = 0; i < count; i++)
		queries[i] = random_query(map);

	size_t found = 0;
	double start = now();
	for (size_t i = 0; i < count; i++) {
		struct ilmap_answer answer;
		check(ilmap_lookup(map, &queries[i], &answer));
		found += answer.version != NULL;
	}
	printf("%f\n", now() - start);
	free(queries);
	// Misses are quicker, and would flatter the figure.
	return found < count - count / 100;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	struct ilmap *map = NULL;
	check(ilmap_open(argv[1], NULL, &map));
	int status = time_lookups(map, strtoul(argv[2], NULL, 10));
	ilmap_close(map);
	return status;
}
