// Ctrl-C, SIGTERM and SIGHUP end the command, but not before it has removed what it would leave behind.
#pragma once

#include <stdbool.h>

// Names a file to remove first. The string must last until it is passed to interrupt_spares.
void interrupt_removes(const char *path);
void interrupt_spares(const char *path);

// Until interrupt_resume, a signal is only noted, for work that must unwind by itself.
void interrupt_defer(void);
bool interrupt_noted(void);
// Ends the command if a signal was noted and `obey` is set.
void interrupt_resume(bool obey);
