// Man pages and shell completion, written at build time from the tables that also drive parsing and --help.
#pragma once

#include <stdio.h>

#include "cli/command.h"

void write_main_page(FILE *out);
void write_command_page(FILE *out, const struct command *command);

void write_bash_completion(FILE *out);
void write_zsh_completion(FILE *out);
void write_fish_completion(FILE *out);
