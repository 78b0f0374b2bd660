#include "consumer/input/wrapper.h"

#include <stdarg.h>
#include <stdio.h>

#define FREE_EXPANSION (1 * GIB)
enum {
	MAX_EXPANSION_RATIO = 1000
};

void wrapper_report(struct wrapper_trouble *trouble, const char *code, const char *format, ...)
{
	if (trouble->code)
		return;
	trouble->code = code;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(trouble->message, sizeof(trouble->message), format, arguments);
	va_end(arguments);
}

struct ilmap_error *wrapper_count(struct reading *reading, size_t size)
{
	reading->bytes_expanded += size;
	if (reading->bytes_expanded > FREE_EXPANSION &&
	    reading->bytes_expanded / MAX_EXPANSION_RATIO > reading->bytes_done)
		return error_new(ERROR_LIMIT,
				 "the archive expands more than %d-fold past %zu GiB, which is the limit",
				 MAX_EXPANSION_RATIO, FREE_EXPANSION / GIB);
	return reading_poll(reading);
}
