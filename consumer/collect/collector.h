// The state of one ilmap_collect, and the one place where it waits. Every wait goes on reading the streams: an
// exiting runtime writes its rundown under the lock that commands need, so a reader that paused would deadlock.
#pragma once

#include "base/arena.h"
#include "consumer/collect/keeper.h"
#include "consumer/collect/process.h"
#include "consumer/collect/recording.h"

#define NANOSECONDS_PER_SECOND INT64_C(1000000000)

struct live_stream {
	int fd; // -1 when closed.
	uint64_t id;
};

struct collector {
	struct ilmap_collect_options options;
	struct arena arena;
	struct ipc_session session;
	struct recording *recording;
	struct live_stream streams[SESSION_KINDS];
	struct keeper keeper;

	// The target either listens at `socket`, or connects to `port` and so offers `next_connection`.
	struct runtime_socket socket;
	struct port port;
	bool has_target;
	struct ipc_advertise target;
	pid_t pid; // In this namespace; 0 is unknown.
	int next_connection;
	const char *sdk_folder; // Once a launcher such as `dotnet run` has called.

	unsigned stop_requests;
	int stop_signal;
	int64_t stop_ns;
	int64_t heard_ns; // When the target last sent anything.
	uint8_t buffer[256 * KIB];
};

int64_t monotonic_ns(void);

// Serves the streams, the port, the keeper and requests to stop. Returns when anything has happened or `fd`,
// which may be -1, is readable, and after a tenth of a second at the latest.
struct ilmap_error *collector_pump(struct collector *collector, int fd);
// Ends a session here, with what has come of it.
struct ilmap_error *collector_close_stream(struct collector *collector, enum session_kind kind);
bool collector_target_gone(const struct collector *collector);
