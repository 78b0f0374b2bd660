// What the commands that write symbol files share.
#pragma once

#include "cli/output.h"
#include "cli/session.h"

#define PROCESS_OPTION                                                                                         \
	{                                                                                                      \
		"process", 0, "INDEX", "the process with this index, where one pid had several"                \
	}

// `*process` is what --process names, or NULL.
enum exit_status option_process(const struct session *session, const struct invocation *invocation,
				const struct ilmap_process **process);
// Like output_commit. Adds the options that tell candidates apart, to a message that lists some.
enum exit_status subject_commit(struct output *output, struct ilmap_error *err);
// Says what was written to `path`, and what it lacks.
void subject_describe(const struct invocation *invocation, const struct ilmap_export_report *report,
		      const char *path);

// One word for a POSIX shell, quoted only if it must be. NULL means no memory.
char *shell_word(const char *text);
