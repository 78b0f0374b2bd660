// Completion for bash, zsh and fish. Arguments that are no options complete as files.
#include <string.h>

#include "cli/manual/manual.h"

enum value {
	VALUE_NONE,
	VALUE_CHOICE,
	VALUE_FOLDER,
	VALUE_FILE,
	VALUE_OTHER,
};

static enum value value_of(const struct command_option *option)
{
	const char *argument = option->argument;
	if (!argument)
		return VALUE_NONE;
	if (strchr(argument, '|'))
		return VALUE_CHOICE;
	if (strcmp(argument, "DIR") == 0)
		return VALUE_FOLDER;
	if (strcmp(argument, "FILE") == 0 || strcmp(argument, "CORE") == 0 || strcmp(argument, "OUT") == 0)
		return VALUE_FILE;
	return VALUE_OTHER;
}

static void put_choices(FILE *out, const struct command_option *option)
{
	for (const char *c = option->argument; *c; c++)
		fputc(*c == '|' ? ' ' : *c, out);
}

// Writes text that stands between single quotes, with a backslash before each of the `special` characters.
static void put_quoted(FILE *out, const char *text, const char *special)
{
	for (; *text; text++) {
		if (strchr(special, *text))
			fputc('\\', out);
		if (*text == '\'')
			fputs("'\\''", out);
		else
			fputc(*text == '\n' ? ' ' : *text, out);
	}
}

static void put_bash_value(FILE *out, const struct command *command, const struct command_option *option)
{
	fprintf(out, "\t'%s --%s'", command->name, option->name);
	if (option->letter)
		fprintf(out, " | '%s -%c'", command->name, option->letter);
	enum value value = value_of(option);
	if (value == VALUE_CHOICE) {
		fputs(") words='", out);
		put_choices(out, option);
		fputs("' ;;\n", out);
	} else if (value == VALUE_FOLDER) {
		fputs(") compopt +o default -o dirnames ;;\n", out);
	} else {
		fputs(value == VALUE_FILE ? ") ;;\n" : ") compopt +o default ;;\n", out);
	}
}

static void put_bash_command(FILE *out, const struct command *command)
{
	const struct command_option *option;
	for (size_t i = 0; (option = command_option_at(command, i)); i++) {
		if (option->argument)
			put_bash_value(out, command, option);
	}
	fprintf(out, "\t'%s '*) [[ $current == -* ]] && words='", command->name);
	for (size_t i = 0; (option = command_option_at(command, i)); i++)
		fprintf(out, " --%s", option->name);
	fputs("' ;;\n", out);
}

void write_bash_completion(FILE *out)
{
	fputs("_ilmap() {\n"
	      "\tlocal current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words=\n"
	      "\tlocal command=${COMP_WORDS[1]}\n"
	      "\t((COMP_CWORD == 1)) && command=\n"
	      "\t# bash splits --name=value into three words.\n"
	      "\t[[ $current == = ]] && current=\n"
	      "\t[[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
	      "\tcase \"$command $previous\" in\n"
	      "\t' '*) words='--help --version",
	      out);
	for (const struct command *const *command = commands; *command; command++)
		fprintf(out, " %s", (*command)->name);
	fputs("' ;;\n", out);
	for (const struct command *const *command = commands; *command; command++)
		put_bash_command(out, *command);
	fputs("\tesac\n"
	      "\tmapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
	      "}\n"
	      "complete -o default -F _ilmap ilmap\n",
	      out);
}

static void put_zsh_option(FILE *out, const struct command_option *option)
{
	static const char *const actions[] = {
		[VALUE_FOLDER] = "_files -/",
		[VALUE_FILE] = "_files",
		[VALUE_OTHER] = " ",
	};
	enum value value = value_of(option);
	// The star lets an option be given again.
	if (option->letter)
		fprintf(out, "\t\t'*'{-%c%s,--%s%s}'[", option->letter, value ? "+" : "", option->name,
			value ? "=" : "");
	else
		fprintf(out, "\t\t'*--%s%s[", option->name, value ? "=" : "");
	put_quoted(out, option->help, "[]\\");
	fputc(']', out);
	if (value == VALUE_CHOICE) {
		fprintf(out, ":%s:(", option->name);
		put_choices(out, option);
		fputc(')', out);
	} else if (value != VALUE_NONE) {
		fprintf(out, ":%s:%s", option->name, actions[value]);
	}
	fputs("' \\\n", out);
}

void write_zsh_completion(FILE *out)
{
	fputs("#compdef ilmap\n"
	      "if ((CURRENT == 2)); then\n"
	      "\tlocal -a subcommands=(\n",
	      out);
	for (const struct command *const *command = commands; *command; command++) {
		fprintf(out, "\t\t'%s:", (*command)->name);
		put_quoted(out, (*command)->summary, "\\");
		fputs("'\n", out);
	}
	fputs("\t)\n"
	      "\t_describe command subcommands || compadd -- --help --version\n"
	      "\treturn\n"
	      "fi\n"
	      "shift words\n"
	      "((CURRENT--))\n"
	      "case $words[1] in\n",
	      out);
	for (const struct command *const *command = commands; *command; command++) {
		fprintf(out, "%s)\n\t_arguments -s -S \\\n", (*command)->name);
		const struct command_option *option;
		for (size_t i = 0; (option = command_option_at(*command, i)); i++)
			put_zsh_option(out, option);
		fputs("\t\t'*:file:_files' ;;\n", out);
	}
	fputs("esac\n", out);
}

static void put_fish_description(FILE *out, const char *text)
{
	fputs(" -d '", out);
	put_quoted(out, text, "\\");
	fputs("'\n", out);
}

static void put_fish_option(FILE *out, const struct command *command, const struct command_option *option)
{
	static const char *const values[] = {
		[VALUE_NONE] = "",
		[VALUE_CHOICE] = " -x",
		[VALUE_FOLDER] = " -xa '(__fish_complete_directories)'",
		[VALUE_FILE] = " -rF",
		[VALUE_OTHER] = " -x",
	};
	enum value value = value_of(option);
	fprintf(out, "complete -c ilmap -n '__fish_seen_subcommand_from %s' -l %s%s", command->name,
		option->name, values[value]);
	if (option->letter)
		fprintf(out, " -s %c", option->letter);
	if (value == VALUE_CHOICE) {
		fputs(" -a '", out);
		put_choices(out, option);
		fputc('\'', out);
	}
	put_fish_description(out, option->help);
}

void write_fish_completion(FILE *out)
{
	fputs("complete -c ilmap -n __fish_use_subcommand -f -l help -l version\n", out);
	for (const struct command *const *command = commands; *command; command++) {
		fprintf(out, "complete -c ilmap -n __fish_use_subcommand -f -a %s", (*command)->name);
		put_fish_description(out, (*command)->summary);
		const struct command_option *option;
		for (size_t i = 0; (option = command_option_at(*command, i)); i++)
			put_fish_option(out, *command, option);
	}
}
