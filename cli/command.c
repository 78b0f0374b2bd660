#include "cli/command.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "cli/guard.h"
#include "cli/report.h"

enum {
	MAX_OPTIONS = 40,
	// getopt_long's value for the first option without a letter.
	FIRST_LONG_VALUE = 256,
	HELP_COLUMN = 26,
	HELP_WIDTH = 80,
};

static const struct {
	unsigned group; // 0 is every command.
	struct command_option option;
} shared[] = {
	{OPTIONS_OUTPUT, {"output", 'o', "FILE", "write to FILE, which appears whole or not at all"}},
	{OPTIONS_METHOD, {"method", 0, "GLOB", "keep only methods that match, such as 'Shop.Cart.*'"}},
	{OPTIONS_SYMBOLS, {"symbols", 0, "DIR", "look for dlls and PDBs in and below DIR; repeatable"}},
	{OPTIONS_SYMBOLS,
	 {"source-map", 0, "FROM=TO", "show source paths that start with FROM under TO; repeatable"}},
	{OPTIONS_SYMBOLS, {"il-map", 0, "FILE", "a profiler's old and new offsets for rewritten IL"}},
	{OPTIONS_TRACE, {"pid", 0, "N", "keep only this process"}},
	{OPTIONS_TRACE, {"strict", 0, NULL, "fail if the trace is cut, damaged or lost events"}},
	{OPTIONS_TRACE, {"threads", 0, "N", "use N threads, not one for each core"}},
	{0, {"quiet", 'q', NULL, "print no warnings and no progress"}},
	{0, {"help", 'h', NULL, "print this help"}},
};

const struct command_option *command_option_at(const struct command *command, size_t index)
{
	for (const struct command_option *own = command->options; own && own->name; own++) {
		if (index-- == 0)
			return own;
	}
	for (size_t i = 0; i < sizeof(shared) / sizeof(*shared); i++) {
		if ((!shared[i].group || (shared[i].group & command->shared_options)) && index-- == 0)
			return &shared[i].option;
	}
	return NULL;
}

static void print_option(const struct command_option *option)
{
	int column = option->letter ? printf("  -%c, --%s", option->letter, option->name)
				    : printf("      --%s", option->name);
	if (option->argument)
		column += printf(" %s", option->argument);
	for (const char *word = option->help; *word; word += strspn(word, " ")) {
		int length = (int)strcspn(word, " ");
		if (word == option->help ? column >= HELP_COLUMN - 1 : column + 1 + length > HELP_WIDTH) {
			putchar('\n');
			column = 0;
		}
		column += printf("%*s%.*s", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "", length, word);
		word += length;
	}
	putchar('\n');
}

void command_print_help(const struct command *command)
{
	printf("Usage: ilmap %s %s\n\n%s\n", command->name, command->usage, command->summary);
	if (command->details)
		printf("\n%s%s", command->details,
		       command->details[strlen(command->details) - 1] == '\n' ? "" : "\n");
	printf("\nOptions:\n");
	for (size_t i = 0; command_option_at(command, i); i++)
		print_option(command_option_at(command, i));
	printf("\nExamples:\n");
	for (const char *const *example = command->examples; *example; example++)
		printf("  %s\n", *example);
}

enum exit_status usage_error(const struct invocation *invocation, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	fprintf(stderr, "ilmap %s: ", invocation->command->name);
	print_arguments(stderr, format, arguments);
	fprintf(stderr, "; see 'ilmap %s --help'\n", invocation->command->name);
	va_end(arguments);
	return STATUS_USAGE;
}

const char *option_next(const struct invocation *invocation, const char *name, size_t *position)
{
	while (*position < invocation->given_count) {
		const struct given_option *given = &invocation->given[(*position)++];
		if (strcmp(given->option->name, name) == 0)
			return given->value;
	}
	return NULL;
}

const char *option_value(const struct invocation *invocation, const char *name, const char *fallback)
{
	size_t position = 0;
	for (const char *value; (value = option_next(invocation, name, &position));)
		fallback = value;
	return fallback;
}

bool option_given(const struct invocation *invocation, const char *name)
{
	return option_value(invocation, name, NULL);
}

bool option_number(const struct invocation *invocation, const char *name, int64_t min, int64_t max,
		   int64_t *ret)
{
	const char *text = option_value(invocation, name, NULL);
	if (!text)
		return true;
	char *end;
	errno = 0;
	intmax_t number = strtoimax(text, &end, 10);
	if (errno || end == text || *end || number < min || number > max) {
		usage_error(invocation, "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
			    name, min, max, text);
		return false;
	}
	*ret = number;
	return true;
}

static bool is_allowed(const struct command_option *option, const char *value)
{
	if (!option->argument || !strchr(option->argument, '|'))
		return true;
	for (const char *word = option->argument; *word; word += *word == '|') {
		size_t length = strcspn(word, "|");
		if (length == strlen(value) && strncmp(word, value, length) == 0)
			return true;
		word += length;
	}
	return false;
}

struct getopt_tables {
	struct option names[MAX_OPTIONS + 1];
	char letters[2 * MAX_OPTIONS + sizeof(":")];
};

static void fill_tables(const struct command *command, struct getopt_tables *tables)
{
	char *letter = tables->letters;
	*letter++ = ':';
	const struct command_option *option;
	for (int i = 0; i < MAX_OPTIONS && (option = command_option_at(command, (size_t)i)); i++) {
		tables->names[i] = (struct option){
			.name = option->name,
			.has_arg = option->argument ? required_argument : no_argument,
			.val = option->letter ? option->letter : FIRST_LONG_VALUE + i,
		};
		if (option->letter)
			*letter++ = option->letter;
		if (option->letter && option->argument)
			*letter++ = ':';
	}
}

static enum exit_status parse_options(struct invocation *invocation, int argc, char **argv)
{
	struct getopt_tables tables = {0};
	fill_tables(invocation->command, &tables);
	for (int value; (value = getopt_long(argc, argv, tables.letters, tables.names, NULL)) != -1;) {
		if (value == ':')
			return usage_error(invocation, "%s needs a value", argv[optind - 1]);
		if (value == '?' && optopt && optopt < FIRST_LONG_VALUE && !strchr(tables.letters, optopt))
			return usage_error(invocation, "-%c is not an option", optopt);
		if (value == '?')
			return usage_error(invocation, "%s is not an option", argv[optind - 1]);
		size_t index = 0;
		while (tables.names[index].val != value)
			index++;
		const struct command_option *option = command_option_at(invocation->command, index);
		const char *text = optarg ? optarg : "";
		if (!is_allowed(option, text))
			return usage_error(invocation, "--%s takes %s, not '%s'", option->name,
					   option->argument, text);
		invocation->given[invocation->given_count++] =
			(struct given_option){.option = option, .value = text};
	}
	invocation->arguments = argv + optind;
	invocation->argument_count = (size_t)(argc - optind);
	return STATUS_DONE;
}

enum exit_status command_main(const struct command *command, int argc, char **argv)
{
	// One word can hold several letters.
	size_t most_options = 1;
	for (int i = 1; i < argc; i++)
		most_options += argv[i][0] == '-' ? strlen(argv[i]) : 0;
	GUARD(free_pointer) struct given_option *given = calloc(most_options, sizeof(*given));
	if (!given)
		return fail("out of memory");
	struct invocation invocation = {.command = command, .given = given};
	REQUIRE(parse_options(&invocation, argc, argv));
	if (option_given(&invocation, "help")) {
		command_print_help(command);
		return STATUS_DONE;
	}
	if (invocation.argument_count < command->min_arguments)
		return usage_error(&invocation, "an argument is missing from: %s", command->usage);
	if (invocation.argument_count > command->max_arguments)
		return usage_error(&invocation, "'%s' is one argument too many",
				   invocation.arguments[command->max_arguments]);
	return command->run(&invocation);
}
