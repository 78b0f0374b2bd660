// commands JOB TRACE [PERF.DATA]: does a command's job through the C API, and writes the result to standard
// output. JOB is dump, source (dump --source), lookup (of the lines of standard input), export, perf, profile
// or stream.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <ilmap/ilmap.h>

#include "bench/programs/check.h"

static struct ilmap_resolver *resolver_for(const struct ilmap *map, const char *trace)
{
	struct ilmap_symbols_options options = {.size = sizeof(options), .trace_path = trace};
	struct ilmap_symbols *symbols = NULL;
	struct ilmap_resolver *resolver = NULL;
	check(ilmap_symbols_create(&options, &symbols));
	check(ilmap_resolver_create(map, symbols, &resolver));
	return resolver;
}

static struct ilmap_error *profile(const char *trace)
{
	struct ilmap_profile *samples = NULL;
	check(ilmap_profile_open(trace, NULL, &samples));
	struct ilmap_profile_write_options options = {
		.size = sizeof(options), .resolver = resolver_for(ilmap_profile_tables(samples), trace)};
	return ilmap_profile_write(samples, &options, STDOUT_FILENO);
}

static struct ilmap_error *stream(const char *trace)
{
	static char buffer[65536];
	struct ilmap_stream *events = NULL;
	check(ilmap_stream_create(NULL, &events));
	int fd = open(trace, O_RDONLY | O_CLOEXEC);
	for (ssize_t size; (size = read(fd, buffer, sizeof(buffer))) > 0;)
		check(ilmap_stream_feed(events, buffer, (size_t)size));
	check(ilmap_stream_finish(events));
	return ilmap_dump(ilmap_stream_tables(events), NULL, STDOUT_FILENO);
}

static struct ilmap_error *use_tables(const char *job, const char *trace, const char *perf_data)
{
	struct ilmap *map = NULL;
	check(ilmap_open(trace, NULL, &map));
	if (strcmp(job, "dump") == 0)
		return ilmap_dump(map, NULL, STDOUT_FILENO);
	struct ilmap_resolver *resolver = resolver_for(map, trace);
	if (strcmp(job, "source") == 0) {
		struct ilmap_dump_options options = {.size = sizeof(options), .resolver = resolver};
		return ilmap_dump(map, &options, STDOUT_FILENO);
	}
	if (strcmp(job, "lookup") == 0) {
		struct ilmap_answer_options options = {.size = sizeof(options), .json = true};
		struct ilmap_answer_totals totals;
		return ilmap_answer_lines(map, resolver, &options, STDIN_FILENO, STDOUT_FILENO, &totals);
	}
	if (strcmp(job, "export") == 0)
		return ilmap_export(map, resolver, NULL, STDOUT_FILENO, NULL);
	if (strcmp(job, "perf") != 0 || !perf_data)
		exit(2);
	struct ilmap_perf_files files = {perf_data, STDOUT_FILENO, STDOUT_FILENO, "/symbols.elf"};
	return ilmap_perf_rewrite(map, resolver, NULL, &files, NULL);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	if (strcmp(argv[1], "profile") == 0)
		check(profile(argv[2]));
	else if (strcmp(argv[1], "stream") == 0)
		check(stream(argv[2]));
	else
		check(use_tables(argv[1], argv[2], argv[3]));
	return 0;
}
