// The reader's messages on standard output. Whole messages are also written when a signal ends the process, so
// a crash in libbabeltrace2 loses nothing that came before it.
#pragma once

#include "parsers/ctf/wire.h"

void output_init(void);
// Gives the writer that takes the payload. A message that is not ended is dropped.
struct writer *output_begin(const struct wire_message *message);
void output_end(void);
void output_flush(void);
// Sends the last message and ends the process.
_Noreturn PRINTF_LIKE(2) void output_exit(enum wire_kind kind, const char *format, ...);
