#include "cli/session.h"

#include <string.h>
#include <unistd.h>

#include "cli/guard.h"
#include "cli/interrupt.h"
#include "cli/report.h"

enum {
	MAX_THREADS = 4096
};

static bool is_standard_input(const struct invocation *invocation)
{
	return strcmp(invocation->arguments[0], "-") == 0;
}

static bool is_live(const struct invocation *invocation)
{
	return strstr(invocation->arguments[0], "://") && access(invocation->arguments[0], F_OK) != 0;
}

static enum ilmap_action cancel_if_interrupted(__attribute__((unused)) void *context)
{
	return interrupt_noted() ? ILMAP_CANCEL : ILMAP_CONTINUE;
}

static enum ilmap_action stop_if_interrupted(__attribute__((unused)) void *context)
{
	return interrupt_noted() ? ILMAP_STOP : ILMAP_CONTINUE;
}

enum exit_status reading_begin(const struct invocation *invocation, struct ilmap_open_options *ret)
{
	int64_t pid = 0, threads = 0;
	if (!option_number(invocation, "pid", 1, UINT32_MAX - 1, &pid) ||
	    !option_number(invocation, "threads", 1, MAX_THREADS, &threads))
		return STATUS_USAGE;
	if (is_standard_input(invocation) && isatty(STDIN_FILENO))
		return usage_error(invocation, "'-' reads a trace from standard input, which is a terminal");
	*ret = (struct ilmap_open_options){
		.size = sizeof(*ret),
		.pid = (uint32_t)pid,
		.threads = (uint32_t)threads,
		.monitor = progress_begin(invocation, "reading"),
	};
	// A live session has no other end that the user could give it.
	ret->monitor.cancel = is_live(invocation) ? stop_if_interrupted : cancel_if_interrupted;
	interrupt_defer();
	return STATUS_DONE;
}

enum exit_status reading_end(const struct invocation *invocation, struct ilmap_error *err,
			     const struct ilmap *map)
{
	progress_end();
	interrupt_resume(!is_live(invocation));
	if (err && is_standard_input(invocation)) {
		fail("standard input: %s", ilmap_error_message(err));
		ilmap_error_destroy(err);
		return STATUS_FAILED;
	}
	REQUIRE(fail_on(err));
	const struct ilmap_trace *trace = ilmap_trace(map);
	bool flawed = !trace->complete || trace->lost_events || ilmap_loss_count(map);
	if (flawed && option_given(invocation, "strict")) {
		const struct ilmap_diagnostic *first = ilmap_diagnostic_at(map, 0);
		return fail("%s: refused by --strict: %s", invocation->arguments[0],
			    first ? first->message : "it is cut or lost events");
	}
	for (size_t i = 0; i < ilmap_diagnostic_count(map); i++)
		warning(invocation, "%s", ilmap_diagnostic_at(map, i)->message);
	return STATUS_DONE;
}

enum exit_status session_open_trace(struct session *session, const struct invocation *invocation)
{
	struct ilmap_open_options options;
	REQUIRE(reading_begin(invocation, &options));
	struct ilmap_error *err = is_standard_input(invocation)
					  ? ilmap_open_fd(STDIN_FILENO, &options, &session->map)
					  : ilmap_open(invocation->arguments[0], &options, &session->map);
	return reading_end(invocation, err, session->map);
}

// Splits each FROM=TO in place, which the words of a command line allow.
static enum exit_status read_source_maps(const struct invocation *invocation, struct ilmap_source_map *maps,
					 size_t *count)
{
	size_t position = 0;
	for (const char *value; (value = option_next(invocation, "source-map", &position));) {
		char *equals = strchr(value, '=');
		if (!equals || equals == value)
			return usage_error(invocation, "--source-map takes FROM=TO, not '%s'", value);
		*equals = '\0';
		maps[(*count)++] = (struct ilmap_source_map){.from = value, .to = equals + 1};
	}
	return STATUS_DONE;
}

enum exit_status session_open_symbols(struct session *session, const struct invocation *invocation)
{
	GUARD(free_pointer)
	const char **folders = (const char **)calloc(invocation->given_count + 1, sizeof(char *));
	GUARD(free_pointer) struct ilmap_source_map *maps = calloc(invocation->given_count + 1, sizeof(*maps));
	if (!folders || !maps)
		return fail("out of memory");
	bool has_trace = invocation->command->shared_options & OPTIONS_TRACE;
	struct ilmap_symbols_options options = {
		.size = sizeof(options),
		.folders = folders,
		.trace_path = has_trace && !is_standard_input(invocation) ? invocation->arguments[0] : NULL,
		.source_maps = maps,
		.il_map_path = option_value(invocation, "il-map", NULL),
	};
	size_t position = 0;
	while ((folders[options.folder_count] = option_next(invocation, "symbols", &position)))
		options.folder_count++;
	REQUIRE(read_source_maps(invocation, maps, &options.source_map_count));
	REQUIRE(fail_on(ilmap_symbols_create(&options, &session->symbols)));
	return session->map ? fail_on(ilmap_resolver_create(session->map, session->symbols, &session->resolver))
			    : STATUS_DONE;
}

bool symbols_are_named(const struct invocation *invocation)
{
	return option_given(invocation, "symbols") || option_given(invocation, "source-map") ||
	       option_given(invocation, "il-map");
}

uint32_t option_threads(const struct invocation *invocation)
{
	int64_t threads = 0;
	option_number(invocation, "threads", 1, MAX_THREADS, &threads);
	return (uint32_t)threads;
}

void session_deinit(struct session *session)
{
	ilmap_resolver_destroy(session->resolver);
	ilmap_symbols_destroy(session->symbols);
	ilmap_close(session->map);
	*session = (struct session){0};
}
