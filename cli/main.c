#include <errno.h>
#include <malloc.h>
#include <string.h>

#include "cli/report.h"

// glibc gives each thread a heap with 64 MiB of addresses. On many cores those alone would use up `ulimit -v`.
enum {
	MAX_HEAPS = 4
};

static void print_overview(FILE *stream)
{
	fputs("ilmap reads .NET traces (EventPipe, LTTng, ETW) and gives each piece of native\n"
	      "code its exact IL table and source lines. It needs no .NET.\n\n"
	      "Usage: ilmap COMMAND [ARGUMENT]...\n\nCommands:\n",
	      stream);
	for (size_t i = 0; commands[i]; i++)
		fprintf(stream, "  %-12s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\nExamples:\n"
	      "  ilmap collect -o app.nettrace -- dotnet app.dll\n"
	      "  ilmap info app.nettrace\n"
	      "  ilmap dump app.nettrace -o app.json\n"
	      "  ilmap lookup app.nettrace 0x7f2080ed8690\n\n"
	      "'ilmap COMMAND --help' has a command's options; 'ilmap --version' the release.\n",
	      stream);
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; commands[i]; i++) {
		if (strcmp(commands[i]->name, name) == 0)
			return commands[i];
	}
	return NULL;
}

static enum exit_status dispatch(int argc, char **argv)
{
	if (argc < 2) {
		print_overview(stderr);
		return STATUS_USAGE;
	}
	const struct command *command = find_command(argv[1]);
	if (command)
		return command_main(command, argc - 1, argv + 1);
	if (strcmp(argv[1], "--version") == 0) {
		printf("ilmap %s\n", ilmap_release());
		return STATUS_DONE;
	}
	if (strcmp(argv[1], "--help") != 0 && strcmp(argv[1], "-h") != 0 && strcmp(argv[1], "help") != 0) {
		fail("'%s' is not a command; 'ilmap --help' lists them", argv[1]);
		return STATUS_USAGE;
	}
	command = argc > 2 ? find_command(argv[2]) : NULL;
	if (command)
		command_print_help(command);
	else
		print_overview(stdout);
	return STATUS_DONE;
}

int main(int argc, char **argv)
{
	mallopt(M_ARENA_MAX, MAX_HEAPS);
	enum exit_status status = dispatch(argc, argv);
	if ((fflush(stdout) || ferror(stdout)) && status == STATUS_DONE)
		return (int)fail("standard output: cannot write: %s", strerror(errno));
	return (int)status;
}
