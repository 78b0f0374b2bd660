#include <errno.h>
#include <fcntl.h>
#include <ilmap/symbolicate.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "cli/guard.h"
#include "cli/output.h"
#include "cli/report.h"
#include "cli/session.h"

enum {
	MAX_WARNINGS = 20
};

struct misses {
	const struct invocation *invocation;
	uint64_t kinds, frames_not_shown;
};

static void warn_of_miss(void *context, const char *module, const char *reason, uint64_t frames)
{
	struct misses *misses = context;
	if (misses->kinds++ < MAX_WARNINGS)
		warning(misses->invocation, "%s: no line for %" PRIu64 " frame%s (%s)", module, frames,
			frames == 1 ? "" : "s", reason);
	else
		misses->frames_not_shown += frames;
}

static enum exit_status symbolicate(const struct invocation *invocation, int input)
{
	GUARD(session_deinit) struct session session = {0};
	GUARD(output_deinit) struct output output = {0};
	REQUIRE(session_open_symbols(&session, invocation));
	REQUIRE(output_open(&output, invocation, option_value(invocation, "output", NULL)));
	struct misses misses = {.invocation = invocation};
	const struct ilmap_symbolicate_options options = {.size = sizeof(options),
							  .missed = warn_of_miss,
							  .context = &misses,
							  .replace = option_given(invocation, "replace")};
	REQUIRE(output_commit(&output, ilmap_symbolicate(session.symbols, &options, input, output.fd)));
	if (misses.frames_not_shown)
		warning(invocation, "no line for %" PRIu64 " more frames", misses.frames_not_shown);
	return STATUS_DONE;
}

static enum exit_status run(const struct invocation *invocation)
{
	if (!option_given(invocation, "symbols"))
		return usage_error(invocation, "--symbols must name the folder of the dlls and PDBs");
	if (option_given(invocation, "il-map"))
		return usage_error(invocation,
				   "--il-map needs a trace: a log does not say which IL a frame ran");
	const char *path = invocation->arguments[0];
	if (!path || strcmp(path, "-") == 0)
		return symbolicate(invocation, STDIN_FILENO);
	int input = open(path, O_RDONLY | O_CLOEXEC);
	if (input < 0)
		return fail("%s: %s", path, strerror(errno));
	enum exit_status status = symbolicate(invocation, input);
	close(input);
	return status;
}

const struct command symbolicate_command = {
	.name = "symbolicate",
	.usage = "--symbols DIR [FILE]",
	.summary = "Add file and line to logged stack traces",
	.details = "Adds \" in App.cs:line 12\" after \"in App.dll:token 0x6000001+0x5\", and passes all\n"
		   "other text through. Reads standard input when no file is given. An application\n"
		   "logs such frames when it has no PDBs and its runtimeconfig.json turns on\n"
		   "Switch.System.Diagnostics.StackTrace.ShowILOffsets.\n"
		   "\n"
		   "A log names no build. A frame gets its line only if exactly one build of its dll\n"
		   "has the logged method under that token.",
	.examples = (const char *const[]){"ilmap symbolicate --symbols bin/Release app.log",
					  "tail -f app.log | ilmap symbolicate --symbols releases/1.4.2", NULL},
	.options =
		(const struct command_option[]){
			{"replace", 0, NULL, "drop the token, as the runtime does when it has the PDB"},
			{0},
		},
	.shared_options = OPTIONS_SYMBOLS | OPTIONS_OUTPUT,
	.max_arguments = 1,
	.run = run,
};
