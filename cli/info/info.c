#include "cli/info/info.h"

#include "cli/guard.h"

static enum exit_status run_info(const struct invocation *invocation)
{
	GUARD(session_deinit) struct session session = {0};
	REQUIRE(session_open_trace(&session, invocation));
	if (symbols_are_named(invocation))
		REQUIRE(session_open_symbols(&session, invocation));
	GUARD(summary_deinit) struct summary summary = {0};
	REQUIRE(summary_init(&summary, &session, option_value(invocation, "method", NULL)));
	return option_given(invocation, "json") ? print_summary_json(&summary) : print_summary_text(&summary);
}

const struct command info_command = {
	.name = "info",
	.usage = "TRACE [--json] [--symbols DIR]",
	.summary = "Say what a trace holds, what it lacks, and how to record that",
	.details = "Only the trace is read, unless --symbols is given. Then each module is listed\n"
		   "with the PDB that gives its lines, or the reason why none does.",
	.examples =
		(const char *const[]){
			"ilmap info app.nettrace",
			"ilmap info app.nettrace --symbols bin/Release",
			"ilmap info machine.etl.zip --pid 4711",
			"ilmap info app.nettrace --json | jq -r '.missing[].code'",
			NULL,
		},
	.options =
		(const struct command_option[]){
			{"json", 0, NULL, "write JSON, with every process"},
			{0},
		},
	.shared_options = OPTIONS_TRACE | OPTIONS_METHOD | OPTIONS_SYMBOLS,
	.min_arguments = 1,
	.max_arguments = 1,
	.run = run_info,
};
