// ilmap_write_manual FOLDER
#include <err.h>
#include <limits.h>
#include <unistd.h>

#include "cli/manual/manual.h"

static FILE *create(const char *name)
{
	FILE *out = fopen(name, "w");
	if (!out)
		err(STATUS_FAILED, "%s", name);
	return out;
}

static void finish(FILE *out, const char *name)
{
	if (ferror(out) || fclose(out))
		err(STATUS_FAILED, "%s", name);
}

static void write_file(const char *name, void (*write_content)(FILE *out))
{
	FILE *out = create(name);
	write_content(out);
	finish(out, name);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(STATUS_USAGE, "name the folder to write to");
	if (chdir(argv[1]))
		err(STATUS_FAILED, "%s", argv[1]);
	for (const struct command *const *command = commands; *command; command++) {
		char name[NAME_MAX];
		snprintf(name, sizeof(name), "ilmap-%s.1", (*command)->name);
		FILE *out = create(name);
		write_command_page(out, *command);
		finish(out, name);
	}
	write_file("ilmap.bash", write_bash_completion);
	write_file("_ilmap", write_zsh_completion);
	write_file("ilmap.fish", write_fish_completion);
	write_file("ilmap.1", write_main_page); // Last, since the build takes it for the whole.
	return STATUS_DONE;
}
