#include "cli/command.h"

const struct command *const commands[] = {
	&dump_command,	 &info_command, &lookup_command,  &show_command,    &symbolicate_command,
	&export_command, &perf_command, &profile_command, &collect_command, NULL,
};
