// Where a command's result goes: standard output, or a file that appears whole or not at all. A device or a
// pipe is simply written to.
#pragma once

#include "cli/command.h"

struct output {
	int fd;
	const char *name;
	char *final_path, *temporary_path;
	bool opened;
};

// NULL and "-" mean standard output. Refuses to replace a file that the invocation names as an input.
enum exit_status output_open(struct output *output, const struct invocation *invocation, const char *path);
// Takes the writer's error, and destroys it. Without one, the file appears.
enum exit_status output_commit(struct output *output, struct ilmap_error *err);
// Drops a file that was not committed. Accepts a zeroed output.
void output_deinit(struct output *output);
