#include <string.h>
#include <unistd.h>

#include "cli/guard.h"
#include "cli/output.h"
#include "cli/quantity.h"
#include "cli/session.h"

// The choices are in the order of the library's enums.
static const struct command_option profile_options[] = {
	{"event", 0, "samples|alloc|exception|contention", "what to profile (default samples)"},
	{"format", 0, "top|folded|pprof|speedscope|flamegraph", "what to write (default top)"},
	{"by", 0, "line|il|method", "what tells a method's frames apart (default line)"},
	{"weight", 0, "auto|count|amount", "weigh by number, or by bytes or time waited"},
	{"from", 0, "TIME", "leave out samples before this time, such as 1.5s; a bare number is ns"},
	{"to", 0, "TIME", "leave out samples from this time on"},
	{"tiers", 0, NULL, "show each tier of a method apart"},
	{"raw-names", 0, NULL, "keep the compiler's names and type arguments"},
	{"limit", 'n', "N", "show this many methods in top (default 20)"},
	{0},
};

// The position of the option's value among its choices; 0 if it was not given.
static unsigned choice(const struct invocation *invocation, const char *name)
{
	const struct command_option *option = profile_options;
	while (strcmp(option->name, name) != 0)
		option++;
	const char *value = option_value(invocation, name, "");
	unsigned position = 0;
	for (const char *word = option->argument; *word; position++) {
		size_t length = strcspn(word, "|");
		if (length == strlen(value) && strncmp(word, value, length) == 0)
			return position;
		word += length + (word[length] == '|');
	}
	return 0;
}

struct profile_run {
	struct ilmap_profile *profile;
	struct session session;
};

static void profile_run_deinit(struct profile_run *run)
{
	run->session.map = NULL; // It is the profile's.
	session_deinit(&run->session);
	ilmap_profile_close(run->profile);
}

static enum exit_status open_profile(struct profile_run *run, const struct invocation *invocation,
				     struct ilmap_profile_options options)
{
	struct ilmap_open_options open_options;
	REQUIRE(reading_begin(invocation, &open_options));
	options.open = &open_options;
	const char *path = invocation->arguments[0];
	struct ilmap_error *err = strcmp(path, "-") == 0
					  ? ilmap_profile_open_fd(STDIN_FILENO, &options, &run->profile)
					  : ilmap_profile_open(path, &options, &run->profile);
	run->session.map = err ? NULL : (struct ilmap *)ilmap_profile_tables(run->profile);
	REQUIRE(reading_end(invocation, err, run->session.map));
	return session_open_symbols(&run->session, invocation);
}

static enum exit_status run(const struct invocation *invocation)
{
	struct ilmap_profile_options options = {.size = sizeof(options),
						.event = choice(invocation, "event"),
						.has_range = true,
						.from_ns = INT64_MIN,
						.to_ns = INT64_MAX};
	int64_t rows = 0;
	if (!option_time(invocation, "from", 1, &options.from_ns) ||
	    !option_time(invocation, "to", 1, &options.to_ns) ||
	    !option_number(invocation, "limit", 1, UINT32_MAX, &rows))
		return STATUS_USAGE;
	if (options.from_ns > options.to_ns)
		return usage_error(invocation, "--from must not be after --to");
	struct ilmap_profile_write_options writing = {.size = sizeof(writing),
						      .format = choice(invocation, "format"),
						      .detail = choice(invocation, "by"),
						      .weight = choice(invocation, "weight"),
						      .tiers = option_given(invocation, "tiers"),
						      .raw_names = option_given(invocation, "raw-names"),
						      .top_rows = (uint32_t)rows,
						      .method = option_value(invocation, "method", NULL)};
	GUARD(output_deinit) struct output output = {0};
	REQUIRE(output_open(&output, invocation, option_value(invocation, "output", NULL)));
	if (writing.format == ILMAP_PROFILE_PPROF && isatty(output.fd))
		return usage_error(invocation, "a pprof profile is not for a terminal: give -o FILE");
	GUARD(profile_run_deinit) struct profile_run state = {0};
	REQUIRE(open_profile(&state, invocation, options));
	writing.resolver = state.session.resolver;
	return output_commit(&output, ilmap_profile_write(state.profile, &writing, output.fd));
}

const struct command profile_command = {
	.name = "profile",
	.usage = "TRACE [OPTION]...",
	.summary = "Show the trace's own stacks by method and source line",
	.details = "Each address is resolved at its sample's time, with inline frames where the\n"
		   "trace has them. Async methods, iterators and lambdas show under the name of\n"
		   "their source method. Record the events with `ilmap collect --cpu`, --alloc,\n"
		   "--exceptions or --contention.",
	.examples =
		(const char *const[]){
			"ilmap profile app.nettrace",
			"ilmap profile app.nettrace --format flamegraph -o app.html",
			"ilmap profile app.nettrace --event alloc --from 2s --format pprof -o alloc.pb.gz",
			NULL},
	.options = profile_options,
	.shared_options = OPTIONS_TRACE | OPTIONS_METHOD | OPTIONS_SYMBOLS | OPTIONS_OUTPUT,
	.min_arguments = 1,
	.max_arguments = 1,
	.run = run,
};
