// What the command says to people. Text from a trace never reaches a terminal as control characters.
#pragma once

#include <stdarg.h>
#include <stdio.h>

#include "cli/command.h"

// Writes control characters, direction overrides and bytes that are not UTF-8 as escapes.
void print_text(FILE *stream, const char *text);
// Like fprintf, through print_text, so the format cannot hold a line break: print_line adds one at the end.
__attribute__((format(printf, 2, 3))) void print_format(FILE *stream, const char *format, ...);
__attribute__((format(printf, 2, 3))) void print_line(FILE *stream, const char *format, ...);

__attribute__((format(printf, 2, 0))) void print_arguments(FILE *stream, const char *format, va_list arguments);

// One line on standard error. Both give STATUS_FAILED.
__attribute__((format(printf, 1, 2))) enum exit_status fail(const char *format, ...);
// Destroys the error. Gives STATUS_DONE for NULL.
enum exit_status fail_on(struct ilmap_error *err);

// One line on standard error, unless --quiet.
__attribute__((format(printf, 2, 3))) void warning(const struct invocation *invocation, const char *format,
						   ...);
__attribute__((format(printf, 2, 3))) void note(const struct invocation *invocation, const char *format, ...);
