#include "cli/report.h"

#include <stdlib.h>

#include "cli/progress.h"

void print_text(FILE *stream, const char *text)
{
	char buffer[256];
	while (*text) {
		text = ilmap_escape(text, buffer, sizeof(buffer));
		fputs(buffer, stream);
	}
}

void print_arguments(FILE *stream, const char *format, va_list arguments)
{
	char *text;
	if (vasprintf(&text, format, arguments) < 0) {
		fputs("(out of memory)", stream);
		return;
	}
	print_text(stream, text);
	free(text);
}

// The body of a function like printf.
#define PRINT(stream, before, after)                                                                           \
	do {                                                                                                   \
		va_list arguments;                                                                             \
		va_start(arguments, format);                                                                   \
		fputs(before, stream);                                                                         \
		print_arguments(stream, format, arguments);                                                    \
		fputs(after, stream);                                                                          \
		va_end(arguments);                                                                             \
	} while (0)

void print_format(FILE *stream, const char *format, ...)
{
	PRINT(stream, "", "");
}

void print_line(FILE *stream, const char *format, ...)
{
	PRINT(stream, "", "\n");
}

enum exit_status fail(const char *format, ...)
{
	progress_end();
	PRINT(stderr, "ilmap: ", "\n");
	return STATUS_FAILED;
}

enum exit_status fail_on(struct ilmap_error *err)
{
	if (!err)
		return STATUS_DONE;
	fail("%s", ilmap_error_message(err));
	ilmap_error_destroy(err);
	return STATUS_FAILED;
}

void warning(const struct invocation *invocation, const char *format, ...)
{
	progress_end();
	if (!option_given(invocation, "quiet"))
		PRINT(stderr, "ilmap: warning: ", "\n");
}

void note(const struct invocation *invocation, const char *format, ...)
{
	progress_end();
	if (!option_given(invocation, "quiet"))
		PRINT(stderr, "", "\n");
}
