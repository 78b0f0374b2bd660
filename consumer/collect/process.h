// Finds the socket at which a process's runtime listens, from /proc, whatever namespaces the process is in.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/error.h"

struct runtime_socket {
	int folder; // -1 until found.
	// Leads through `folder`, since the full path can be too long for a socket address.
	char path[128];
};

// Leaves `folder` at -1 if there is no socket.
struct ilmap_error *process_find_socket(pid_t pid, struct runtime_socket *ret);
// Gives a process that has only just started time to open its socket, and says why if there is none.
struct ilmap_error *process_require_socket(pid_t pid, struct runtime_socket *ret);
bool process_descends_from(pid_t pid, pid_t ancestor);
// For `dotnet run`, `dotnet test` and `dotnet FILE.cs`, the folder of the SDKs. NULL for any other process.
const char *process_launching_sdk(struct arena *arena, pid_t pid);
// Whether its command line names anything in the folder.
bool process_runs_from(pid_t pid, const char *folder);
struct ilmap_error *error_other_user(pid_t pid);
