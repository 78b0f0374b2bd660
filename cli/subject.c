#include "cli/subject.h"

#include <inttypes.h>
#include <string.h>

#include "cli/guard.h"
#include "cli/report.h"

enum exit_status option_process(const struct session *session, const struct invocation *invocation,
				const struct ilmap_process **process)
{
	int64_t index = -1;
	if (!option_number(invocation, "process", 0, UINT32_MAX, &index))
		return STATUS_USAGE;
	*process = index < 0 ? NULL : ilmap_process_at(session->map, (size_t)index);
	if (index >= 0 && !*process)
		return fail("there is no process %" PRId64 ": the trace has %zu, counted from 0", index,
			    ilmap_process_count(session->map));
	return STATUS_DONE;
}

enum exit_status subject_commit(struct output *output, struct ilmap_error *err)
{
	if (!err || ilmap_error_code(err) != ILMAP_ERROR_AMBIGUOUS)
		return output_commit(output, err);
	progress_end();
	fail("%s; choose one with --pid or --process", ilmap_error_message(err));
	ilmap_error_destroy(err);
	return STATUS_FAILED;
}

void subject_describe(const struct invocation *invocation, const struct ilmap_export_report *report,
		      const char *path)
{
	note(invocation, "%s: %" PRIu64 " code versions, %" PRIu64 " with source lines", path, report->versions,
	     report->versions_with_lines);
	if (!report->versions_with_lines)
		warning(invocation,
			"no source lines: name the folder of the PDBs with --symbols, or see what `ilmap info` finds missing");
}

char *shell_word(const char *text)
{
	static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_@%+=:,./-";
	static const char quote[] = "'\\''";
	size_t length = strlen(text);
	if (length && strspn(text, plain) == length)
		return strdup(text);
	char *word = malloc(length * strlen(quote) + sizeof("''")), *out = word;
	if (!word)
		return NULL;
	*out++ = '\'';
	for (; *text; text++)
		out = *text == '\'' ? stpcpy(out, quote) : mempcpy(out, text, 1);
	stpcpy(out, "'");
	return word;
}
