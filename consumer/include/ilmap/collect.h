// Records a .NET process through the runtime's diagnostics IPC, with no SDK.
#ifndef ILMAP_COLLECT_H
#define ILMAP_COLLECT_H

#include <ilmap/common.h>

/** What to record beside methods, their tables, modules and precompiled entry points. */
enum ilmap_collect_events {
	ILMAP_COLLECT_CPU = 0x1,
	ILMAP_COLLECT_ALLOC = 0x2,
	ILMAP_COLLECT_EXCEPTIONS = 0x4,
	ILMAP_COLLECT_CONTENTION = 0x8,
	ILMAP_COLLECT_INLINES = 0x10,
};

enum ilmap_notice {
	ILMAP_NOTICE_PROGRESS,
	ILMAP_NOTICE_WARNING,
};

/** Exactly one of `command`, `pid` and `port` is set. */
struct ilmap_collect_options {
	size_t size;
	/**
	 * Started with the caller's streams, in a new session, and waited for even after the recording has
	 * ended. Ends in NULL. Its parent is a fork of the caller that resumes runtimes that nobody records.
	 * That makes only async-signal-safe calls, so the caller may have threads. It is reaped here, unless
	 * descendants outlive the command: then it stays as long as they do, and is the caller's to reap.
	 */
	char *const *command;
	uint32_t pid;
	/** A socket to create, at which to wait for a runtime that has it in DOTNET_DiagnosticPorts. */
	const char *port;

	/** Written in place. NULL means `output_fd`, which stays open and cannot rotate. */
	const char *output;
	int output_fd;
	/** Rotates: "a.nettrace" stands for a.0001.nettrace and on, past any that exist. 0 is one file. */
	uint64_t max_size;
	/** With `max_size`, how many of this call's files to keep. 0 keeps all. */
	uint32_t max_files;

	/** More to record: NAME[:KEYWORDS[:LEVEL[:ARGUMENTS]]], joined by commas. May be NULL. */
	const char *providers;
	uint32_t events;     /**< enum ilmap_collect_events */
	uint32_t buffer_mib; /**< The most that the target may hold back; 0 is 256. */
	bool no_rundown;     /**< Asks for none: not at the start, a rotation or the end. */
	int64_t duration_ns; /**< From the start of the recording; 0 is until it is stopped. */

	/**
	 * Asked ten times a second, and after a signal interrupts a wait. Gives 0, or once for each request to
	 * stop a signal number, which a command receives after the rundown. A second request gives up waiting
	 * for the rundown. May be NULL.
	 */
	int (*stop_requested)(void *context);
	/** One line for the user. It may quote a path, so escape it for a terminal. May be NULL. */
	void (*notice)(void *context, enum ilmap_notice kind, const char *message);
	/**
	 * Told the command's process group when it starts, and 0 when it has ended. A terminal's signals, such
	 * as SIGTSTP and SIGWINCH, reach that group only if the caller passes them on. May be NULL.
	 */
	void (*command_group)(void *context, int32_t group);
	void *context;
};

/**
 * Returns when the recording has ended, and the command too. Callbacks run on the calling thread. A target that
 * dies is no error. `command_status`, which may be NULL, is set even on an error: to the command's exit status
 * as a shell gives it, or to 0 without a command.
 */
ILMAP_API struct ilmap_error *ilmap_collect(const struct ilmap_collect_options *options, int *command_status);

/**
 * Calls `found` for each live process that has a diagnostics socket in $TMPDIR or /tmp, by ascending pid.
 * Connects to none. The command line is untrusted and need not be UTF-8.
 */
ILMAP_API struct ilmap_error *
ilmap_list_runtimes(void (*found)(void *context, uint32_t pid, const char *command_line), void *context);

#endif
