#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// Never written to, so that running out of memory needs none.
static const struct ilmap_error no_memory = {.code = ERROR_NO_MEMORY, .message = "out of memory"};

struct ilmap_error *error_no_memory(void)
{
	return (struct ilmap_error *)&no_memory;
}

__attribute__((format(printf, 4, 0))) static struct ilmap_error *
compose(enum error_code code, int system_errno, const char *cause, const char *format, va_list arguments)
{
	CLEANUP(freep) char *head = NULL;
	if (vasprintf(&head, format, arguments) < 0) {
		head = NULL;
		return error_no_memory();
	}
	size_t size = strlen(head) + (cause ? strlen(": ") + strlen(cause) : 0) + 1;
	struct ilmap_error *err = malloc(sizeof(*err) + size);
	if (!err)
		return error_no_memory();
	char *message = (char *)(err + 1);
	snprintf(message, size, "%s%s%s", head, cause ? ": " : "", cause ? cause : "");
	*err = (struct ilmap_error){.code = code, .system_errno = system_errno, .message = message};
	return err;
}

struct ilmap_error *error_new(enum error_code code, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	struct ilmap_error *err = compose(code, 0, NULL, format, arguments);
	va_end(arguments);
	return err;
}

struct ilmap_error *error_from_errno(const char *format, ...)
{
	int number = errno;
	if (number == ENOMEM)
		return error_no_memory();
	char buffer[128];
	va_list arguments;
	va_start(arguments, format);
	struct ilmap_error *err =
		compose(ERROR_SYSTEM, number, strerror_r(number, buffer, sizeof(buffer)), format, arguments);
	va_end(arguments);
	return err;
}

struct ilmap_error *error_in(struct ilmap_error *err, const char *format, ...)
{
	if (!err || err == &no_memory)
		return err;
	va_list arguments;
	va_start(arguments, format);
	struct ilmap_error *outer = compose(err->code, err->system_errno, err->message, format, arguments);
	va_end(arguments);
	error_destroy(err);
	return outer;
}

void error_destroy(struct ilmap_error *err)
{
	if (err != &no_memory)
		free(err);
}
