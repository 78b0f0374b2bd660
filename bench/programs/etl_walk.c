// The least that any reader of an ETW log does: expand every buffer and step over its records, on one thread.
// It trusts its input, and takes its XPRESS from libfwnt so that ilmap is not measured against itself.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "parsers/etl/logfile.h"
#include "parsers/etl/record.h"

enum {
	AT_FILLED = 0x30,
	AT_FLAGS = 0x34,
};

static size_t count_records(const uint8_t *records, size_t size)
{
	size_t count = 0;
	struct etl_record record;
	for (size_t at = 0; at < size && etl_record_header(records + at, size - at, &record); count++)
		at += ALIGN_UP((size_t)record.size, ETL_RECORD_ALIGNMENT);
	return count;
}

int main(int argc, char **argv)
{
	static uint8_t expanded[MIB];
	void *library = dlopen("libfwnt.so.1", RTLD_NOW);
	int (*expand)(const uint8_t *, size_t, uint8_t *, size_t *, void *) =
		library ? dlsym(library, "libfwnt_lzxpress_decompress") : NULL;
	int fd = argc == 2 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
	size_t size = (size_t)lseek(fd, 0, SEEK_END), count = 0;
	const uint8_t *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (!expand || file == MAP_FAILED) {
		(void)fputs("usage: etl_walk FILE.etl, with libfwnt installed\n", stderr);
		return 1;
	}
	for (const uint8_t *buffer = file; buffer < file + size; buffer += load_u32(buffer)) {
		const uint8_t *records = buffer + ETL_BUFFER_HEADER_SIZE;
		size_t filled = MIN_OF(load_u32(buffer + AT_FILLED) - ETL_BUFFER_HEADER_SIZE, sizeof(expanded));
		if (load_u16(buffer + AT_FLAGS) & ETL_BUFFER_COMPRESSED) {
			expand(records, load_u32(buffer) - ETL_BUFFER_HEADER_SIZE, expanded, &filled, NULL);
			records = expanded;
		}
		count += count_records(records, filled);
	}
	printf("%zu records\n", count);
	return 0;
}
