// A subcommand describes itself in a table, from which its parsing and its help are made.
#pragma once

#include <ilmap/ilmap.h>

enum exit_status {
	STATUS_DONE,
	STATUS_FAILED,
	STATUS_USAGE,
};

struct command_option {
	const char *name;
	char letter;	      // 0 for none.
	const char *argument; // NULL for a flag. Words joined by '|' are the only values allowed.
	const char *help;
};

// Options that several commands have. Every command has --quiet and --help.
enum shared_options {
	OPTIONS_TRACE = 0x1,   // --pid, --strict, --threads
	OPTIONS_METHOD = 0x2,  // --method
	OPTIONS_SYMBOLS = 0x4, // --symbols, --source-map, --il-map
	OPTIONS_OUTPUT = 0x8,  // -o, --output
};

struct given_option {
	const struct command_option *option;
	const char *value;
};

struct invocation {
	const struct command *command;
	char **arguments; // Those that are no options; ends in NULL.
	size_t argument_count;
	struct given_option *given;
	size_t given_count;
};

struct command {
	const char *name;
	const char *usage;		      // What follows "ilmap NAME".
	const char *summary;		      // One line.
	const char *details;		      // Paragraphs, wrapped at 80 columns. May be NULL.
	const char *const *examples;	      // Ends in NULL.
	const struct command_option *options; // Ends in a zeroed one. May be NULL.
	unsigned shared_options;
	size_t min_arguments, max_arguments;
	enum exit_status (*run)(const struct invocation *invocation);
};

extern const struct command dump_command, info_command, lookup_command, show_command, symbolicate_command,
	export_command, perf_command, profile_command, collect_command;

// Ends in NULL.
extern const struct command *const commands[];

// A command's own options, then the shared ones that it has, then NULL.
const struct command_option *command_option_at(const struct command *command, size_t index);

void command_print_help(const struct command *command);

// Parses the words that follow the command, whose name is argv[0], and runs it or prints its help.
enum exit_status command_main(const struct command *command, int argc, char **argv);

bool option_given(const struct invocation *invocation, const char *name);
// The last value given, or `fallback`.
const char *option_value(const struct invocation *invocation, const char *name, const char *fallback);
// Each value of an option that may be repeated, then NULL. Start with `*position` 0.
const char *option_next(const struct invocation *invocation, const char *name, size_t *position);
// Leaves `*ret` alone if the option was not given. False, after a usage error, if it is no number in the range.
bool option_number(const struct invocation *invocation, const char *name, int64_t min, int64_t max,
		   int64_t *ret);

// Says what is wrong and where the help is. Gives STATUS_USAGE.
__attribute__((format(printf, 2, 3))) enum exit_status usage_error(const struct invocation *invocation,
								   const char *format, ...);
