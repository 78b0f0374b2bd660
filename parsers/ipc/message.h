// Messages of the runtime's diagnostics IPC (dotnet/diagnostics, ipc-protocol.md). Each command uses up a
// connection.
#pragma once

#include "base/writer.h"

enum {
	IPC_HEADER_SIZE = 20,
	IPC_STOP_SIZE = IPC_HEADER_SIZE + sizeof(uint64_t),
	IPC_REPLY_LIMIT = 256, // No reply to the commands here comes near it.
	IPC_ADVERTISE_SIZE = 34,
	IPC_COOKIE_SIZE = 16,
};

#define IPC_UNKNOWN_COMMAND UINT32_C(0x80131385)

struct ipc_provider {
	const char *name;
	const char *arguments; // Or NULL.
	uint64_t keywords;
	uint32_t level;
};

struct ipc_session {
	const struct ipc_provider *providers;
	size_t provider_count;
	uint32_t buffer_mib;
	bool rundown;
	bool stacks; // Only .NET 8 and later know the command that turns them off.
};

// The writer starts empty.
void ipc_encode_collect(struct writer *w, const struct ipc_session *session);
void ipc_encode_stop(uint8_t out[IPC_STOP_SIZE], uint64_t session_id);
void ipc_encode_resume(uint8_t out[IPC_HEADER_SIZE]);

struct ipc_reply {
	bool ok;
	uint32_t hresult;    // Of a refusal.
	uint64_t session_id; // Of an accepted start or stop.
};

// The size of the whole reply that starts with this header, or 0 if it is none.
size_t ipc_reply_size(const uint8_t header[IPC_HEADER_SIZE]);
bool ipc_decode_reply(const uint8_t *bytes, size_t size, struct ipc_reply *ret);

// What a runtime says first when it connects to a diagnostic port.
struct ipc_advertise {
	uint8_t cookie[IPC_COOKIE_SIZE]; // Tells runtimes apart, even across pid namespaces.
	uint64_t pid;
};

bool ipc_decode_advertise(const uint8_t *bytes, size_t size, struct ipc_advertise *ret);

// Reads "dotnet-diagnostic-PID-KEY-socket". The key is the start time from /proc/PID/stat.
bool ipc_parse_socket_name(const char *name, uint32_t *pid, uint64_t *key);
