// Man pages, in the man(7) macros.
#include <string.h>

#include "cli/manual/manual.h"

// Writes text as one line in which roff finds no request and changes no character that a user may copy.
static void put_line(FILE *out, const char *text, size_t size)
{
	if (size && text[0] == '.')
		fputs("\\&", out);
	for (size_t i = 0; i < size; i++) {
		static const char special[] = "\\-'`^~";
		static const char *const escapes[] = {"\\e", "\\-", "\\(aq", "\\(ga", "\\(ha", "\\(ti"};
		const char *found = strchr(special, text[i]);
		if (found)
			fputs(escapes[found - special], out);
		else
			fputc(text[i] == '\n' ? ' ' : text[i], out);
	}
	fputc('\n', out);
}

static void put_text(FILE *out, const char *text)
{
	put_line(out, text, strlen(text));
}

// An empty line starts a paragraph, and indented lines keep their layout.
static void put_paragraphs(FILE *out, const char *text)
{
	bool laid_out = false;
	while (*text) {
		size_t size = strcspn(text, "\n");
		if (laid_out != (text[0] == ' '))
			fputs(laid_out ? ".fi\n" : ".nf\n", out);
		laid_out = text[0] == ' ';
		if (size)
			put_line(out, text, size);
		else
			fputs(".PP\n", out);
		text += size + (text[size] == '\n');
	}
	if (laid_out)
		fputs(".fi\n", out);
}

static void put_title(FILE *out, const char *page)
{
	fprintf(out, ".TH %s 1 \"\" \"ilmap %s\"\n.nh\n.ad l\n", page, ilmap_release());
}

static void put_option(FILE *out, const struct command_option *option)
{
	char words[128];
	fputs(".TP\n.B ", out);
	if (option->letter)
		fprintf(out, "\\-%c, ", option->letter);
	snprintf(words, sizeof(words), "--%s%s%s", option->name, option->argument ? " " : "",
		 option->argument ? option->argument : "");
	put_text(out, words);
	put_text(out, option->help);
}

void write_command_page(FILE *out, const struct command *command)
{
	char page[64];
	snprintf(page, sizeof(page), "ilmap-%s", command->name);
	put_title(out, page);
	fprintf(out, ".SH NAME\n%s \\- ", page);
	put_text(out, command->summary);
	fprintf(out, ".SH SYNOPSIS\n.B ilmap %s\n", command->name);
	put_text(out, command->usage);
	if (command->details) {
		fputs(".SH DESCRIPTION\n", out);
		put_paragraphs(out, command->details);
	}
	fputs(".SH OPTIONS\n", out);
	const struct command_option *option;
	for (size_t i = 0; (option = command_option_at(command, i)); i++)
		put_option(out, option);
	fputs(".SH EXAMPLES\n.EX\n", out);
	for (const char *const *example = command->examples; *example; example++)
		put_text(out, *example);
	fputs(".EE\n.SH SEE ALSO\n.BR ilmap (1)\n", out);
}

void write_main_page(FILE *out)
{
	put_title(out, "ilmap");
	fputs(".SH NAME\n"
	      "ilmap \\- exact IL-to-native tables from .NET traces\n"
	      ".SH SYNOPSIS\n"
	      ".B ilmap\n"
	      "COMMAND [OPTION]... [ARGUMENT]...\n"
	      ".br\n"
	      ".B ilmap \\-\\-help\n"
	      "|\n"
	      ".B \\-\\-version\n"
	      ".SH DESCRIPTION\n"
	      "ilmap reads a .NET trace, with no .NET installed. For each piece of native code that the runtime\n"
	      "made, it gives the address range, the lifetime and the table of IL and native offsets.\n"
	      ".PP\n"
	      "A TRACE is a file, a folder, an archive, a dump, or \\- for standard input. Its content decides\n"
	      "its format. Results go to standard output and all else to standard error.\n"
	      ".SH COMMANDS\n",
	      out);
	for (const struct command *const *command = commands; *command; command++) {
		fprintf(out, ".TP\n.BR ilmap-%s (1)\n", (*command)->name);
		put_text(out, (*command)->summary);
	}
	fputs(".SH EXIT STATUS\n"
	      ".TP\n0\nDone. A cut or lossy trace gives a warning, and fails only with \\-\\-strict.\n"
	      ".TP\n1\nFailed.\n"
	      ".TP\n2\nWrong usage.\n"
	      ".SH FILES\n"
	      "Under the prefix that ilmap is installed in:\n"
	      ".TP\n.I share/doc/ilmap\nThe manual, and examples for the C library.\n"
	      ".TP\n.I share/ilmap/schemas\nSchemas of the output.\n",
	      out);
}
