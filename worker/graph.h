// Reads a trace with libbabeltrace2, and sends what it holds to standard output.
#pragma once

#include <stdbool.h>

// `input` is a folder that holds `metadata` and streams, or the URL of a live session.
_Noreturn void read_trace(const char *input, bool live);
