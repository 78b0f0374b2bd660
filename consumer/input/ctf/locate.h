// Finds the installed worker program.
#pragma once

#include <limits.h>

// Gives `buffer` or a constant. The path need not exist.
const char *locate_worker(char buffer[PATH_MAX]);
