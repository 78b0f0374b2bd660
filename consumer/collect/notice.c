#include "consumer/collect/notice.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

void notify(const struct ilmap_collect_options *options, enum ilmap_notice kind, const char *format, ...)
{
	if (!options->notice)
		return;
	char message[2 * PATH_MAX];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	options->notice(options->context, kind, message);
}

void notify_group(const struct ilmap_collect_options *options, int32_t group)
{
	if (options->command_group)
		options->command_group(options->context, group);
}
