// Runs a command under a keeper: a small process that outlives the collector for as long as any descendant of
// the command lives. Every runtime among them inherits the order to wait at the port, so once the collector has
// finished, or was killed, the keeper resumes them.
//
// Both are in a session of their own. There the command can read an inherited terminal, yet Ctrl-C, which would
// end it before its rundown, goes to the collector alone.
#pragma once

#include "base/error.h"
#include "consumer/collect/port.h"

struct keeper {
	pid_t pid, command;
	int channel; // -1 without a keeper. Readable when the command has ended.
	bool ended, has_descendants;
	int status; // As a shell gives it.
};

// Creates the port in a folder of its own, which the keeper removes. Any user can connect to it.
struct ilmap_error *keeper_start(struct keeper *keeper, char *const *command, bool inlines, struct port *port);
// Once the channel is readable.
struct ilmap_error *keeper_read_status(struct keeper *keeper);
void keeper_signal(const struct keeper *keeper, int signal_number);
// Leaves the port to the keeper.
void keeper_deinit(struct keeper *keeper);
