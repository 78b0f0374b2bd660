// Commands to the target's runtime.
#pragma once

#include "consumer/collect/collector.h"

// Opens the stream of `kind`.
struct ilmap_error *command_start(struct collector *collector, enum session_kind kind,
				  struct ipc_session session);
// Stops the session, and reads its stream to the end.
struct ilmap_error *command_stop(struct collector *collector, enum session_kind kind);
// Lets a runtime run that waits at its start. Does nothing to any other.
struct ilmap_error *command_resume(struct collector *collector);
// For a target at a port: returns once it has finished the last command, and so is ready for the next.
struct ilmap_error *command_await_ready(struct collector *collector);
