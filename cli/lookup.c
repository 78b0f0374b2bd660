#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "cli/guard.h"
#include "cli/report.h"
#include "cli/session.h"

static enum exit_status parse_queries(const struct invocation *invocation, struct ilmap_query *queries)
{
	for (size_t i = 1; i < invocation->argument_count; i++) {
		const char *text = invocation->arguments[i];
		const char *problem = ilmap_query_parse(text, strlen(text), &queries[i - 1]);
		if (problem)
			return usage_error(invocation, "'%s': %s", text, problem);
	}
	return STATUS_DONE;
}

static enum exit_status report_totals(const struct invocation *invocation, const struct session *session,
				      const struct ilmap_answer_totals *totals)
{
	if (totals->ambiguous) {
		fail_on(ilmap_resolve(session->resolver, &totals->first_ambiguous,
				      &(struct ilmap_location){0}));
		return fail("%" PRIu64 " of %" PRIu64 " addresses need --pid", totals->ambiguous,
			    totals->queries);
	}
	if (!totals->malformed)
		return STATUS_DONE;
#define MALFORMED "%" PRIu64 " of %" PRIu64 " lines could not be read as ADDRESS[@NS]"
	if (option_given(invocation, "strict"))
		return fail(MALFORMED, totals->malformed, totals->queries);
	warning(invocation, MALFORMED, totals->malformed, totals->queries);
	return STATUS_DONE;
}

// Without queries, they come from standard input.
static enum exit_status answer(const struct invocation *invocation, const struct ilmap_query *queries,
			       size_t count)
{
	GUARD(session_deinit) struct session session = {0};
	REQUIRE(session_open_trace(&session, invocation));
	REQUIRE(session_open_symbols(&session, invocation));
	struct ilmap_answer_options options = {
		.size = sizeof(options),
		.json = option_given(invocation, "json"),
		.return_address = option_given(invocation, "return-address"),
		.stack = option_given(invocation, "stack"),
		.threads = option_threads(invocation),
	};
	if (!count && isatty(STDIN_FILENO))
		note(invocation, "type one address on each line, and Ctrl-D to end");
	struct ilmap_answer_totals totals;
	REQUIRE(fail_on(count ? ilmap_answer_queries(session.map, session.resolver, &options, queries, count,
						     STDOUT_FILENO, &totals)
			      : ilmap_answer_lines(session.map, session.resolver, &options, STDIN_FILENO,
						   STDOUT_FILENO, &totals)));
	return report_totals(invocation, &session, &totals);
}

static enum exit_status run_lookup(const struct invocation *invocation)
{
	if (option_given(invocation, "return-address") && option_given(invocation, "stack"))
		return usage_error(invocation, "give either --return-address or --stack");
	size_t count = invocation->argument_count - 1;
	if (!count && strcmp(invocation->arguments[0], "-") == 0)
		return usage_error(invocation,
				   "standard input holds the trace, so give the addresses as arguments");
	struct ilmap_query *queries = calloc(count + 1, sizeof(*queries));
	if (!queries)
		return fail("out of memory");
	enum exit_status status = parse_queries(invocation, queries) ?: answer(invocation, queries, count);
	free(queries);
	return status;
}

const struct command lookup_command = {
	.name = "lookup",
	.usage = "TRACE [ADDRESS[@NS]]... [--return-address | --stack] [--json]",
	.summary = "Say which method, IL offset and source line an address belongs to",
	.details = "An address is hexadecimal, with or without 0x. @NS is a time in nanoseconds from\n"
		   "the start of the trace, which tells apart the owners of a reused address.\n"
		   "\n"
		   "Without addresses, each line of standard input is a query, and is answered as\n"
		   "soon as it arrives. A line that is no query gets an error in its place.",
	.examples =
		(const char *const[]){
			"ilmap lookup app.nettrace 0x7f2080ed8690",
			"ilmap lookup app.nettrace --stack 7f2080ed8690 7f2080ed4a1c 7f2080ed1b02",
			"ilmap lookup app.nettrace --symbols bin/Release 0x7f2080ed8690@15827019",
			"ilmap lookup app.nettrace --json --return-address < addresses.txt",
			NULL,
		},
	.options =
		(const struct command_option[]){
			{"return-address", 0, NULL, "look up the byte before each address: the call"},
			{"stack", 0, NULL, "do so for every address but the first"},
			{"json", 0, NULL, "write one line of JSON for each query"},
			{0},
		},
	.shared_options = OPTIONS_TRACE | OPTIONS_SYMBOLS,
	.min_arguments = 1,
	.max_arguments = SIZE_MAX,
	.run = run_lookup,
};
