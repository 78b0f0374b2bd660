// walk TRACE THREADS: the least that any reader of a nettrace does. It reads the file as `dump` does, steps
// over every event and wants none. 0 threads is one for each core.
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "bench/programs/check.h"
#include "consumer/input/format.h"
#include "parsers/nettrace/nettrace.h"

static struct ilmap_error *drop(struct record_sink *sink UNUSED, const struct record *records UNUSED,
				size_t count UNUSED)
{
	return NULL;
}

static struct ilmap_error *refuse(struct record_sink *sink UNUSED, const char *code, const char *format UNUSED,
				  ...)
{
	return error_new(ERROR_ARGUMENT, "the trace is not sound: %s", code);
}

int main(int argc, char **argv)
{
	int fd = argc == 3 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
	if (fd < 0) {
		(void)fputs("usage: walk TRACE THREADS\n", stderr);
		return 2;
	}
	struct record_sink sink = {.push = drop, .warn = refuse};
	struct reading reading = {.options.threads = (unsigned)strtoul(argv[2], NULL, 10), .sink = &sink};
	struct fd_source file;
	check(fd_source_init(&file, &reading, fd, argv[1], argv[1]));
	check(read_blocks(&reading, &nettrace_format, &file.source));
	printf("%" PRIu64 " events\n", sink.facts.events);
	return 0;
}
