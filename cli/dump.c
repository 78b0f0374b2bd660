#include <string.h>
#include <unistd.h>

#include "cli/guard.h"
#include "cli/output.h"
#include "cli/report.h"
#include "cli/session.h"

static enum exit_status run(const struct invocation *invocation)
{
	GUARD(output_deinit) struct output output = {0};
	GUARD(session_deinit) struct session session = {0};
	REQUIRE(output_open(&output, invocation, option_value(invocation, "output", NULL)));
	REQUIRE(session_open_trace(&session, invocation));
	if (option_given(invocation, "source") || symbols_are_named(invocation))
		REQUIRE(session_open_symbols(&session, invocation));
	struct ilmap_dump_options options = {
		.size = sizeof(options),
		.lines = strcmp(option_value(invocation, "format", "json"), "jsonl") == 0,
		.threads = option_threads(invocation),
		.method = option_value(invocation, "method", NULL),
		.resolver = session.resolver,
		.trace_name = option_value(invocation, "trace-name", NULL),
	};
	if (!isatty(output.fd))
		options.monitor = progress_begin(invocation, "writing");
	return output_commit(&output, ilmap_dump(session.map, &options, output.fd));
}

const struct command dump_command = {
	.name = "dump",
	.usage = "TRACE [-o FILE] [--format json|jsonl] [--source]",
	.summary = "Write every code version's range, lifetime and IL table as JSON",
	.details = "TRACE is a file, a folder, an archive, or - for standard input. A cut or lossy\n"
		   "trace gives all that it holds, with a warning. Every command that needs only\n"
		   "tables takes the dump in place of the trace.",
	.examples =
		(const char *const[]){
			"ilmap dump app.nettrace -o app.json",
			"ilmap dump app.nettrace --method 'Shop.Cart.*' --source",
			"ilmap dump traces.zip --format jsonl | jq -r .tier | sort | uniq -c",
			NULL,
		},
	.options =
		(const struct command_option[]){
			{"format", 0, "json|jsonl", "one document, or one code version per line"},
			{"source", 0, NULL,
			 "add lines and precompiled tables from PDBs and dlls; --symbols, --source-map and --il-map imply it"},
			{"trace-name", 0, "NAME",
			 "the \"trace\" of each jsonl record, in place of a digest of the trace's identity"},
			{0},
		},
	.shared_options = OPTIONS_TRACE | OPTIONS_METHOD | OPTIONS_SYMBOLS | OPTIONS_OUTPUT,
	.min_arguments = 1,
	.max_arguments = 1,
	.run = run,
};
