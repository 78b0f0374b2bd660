#include "consumer/collect/commands.h"

#include <errno.h>

#include "consumer/collect/socket.h"

// How long the target may be silent. It sends nothing of a rundown until it has listed all its code.
enum {
	REPLY_SECONDS = 15,
	RUNDOWN_SECONDS = 120,
};

static struct ilmap_error *error_gone(void)
{
	return error_new(ERROR_CANCELLED, "the process has ended");
}

// One step of a wait that began at `since_ns`.
static struct ilmap_error *wait_step(struct collector *collector, int fd, int64_t since_ns, int seconds)
{
	// Until there is a recording to end cleanly, the first request is enough.
	if (collector->stop_requests > (recording_started(collector->recording) ? 1 : 0))
		return error_new(ERROR_CANCELLED, "stopped while waiting for the runtime");
	if (monotonic_ns() - MAX_OF(since_ns, collector->heard_ns) > seconds * NANOSECONDS_PER_SECOND)
		return error_new(ERROR_CANCELLED, "the runtime has not answered for %d seconds: is it stopped?",
				 seconds);
	return collector_pump(collector, fd);
}

struct ilmap_error *command_await_ready(struct collector *collector)
{
	for (int64_t since_ns = monotonic_ns(); collector->next_connection < 0;) {
		bool live_ended =
			collector->streams[SESSION_LIVE].id && collector->streams[SESSION_LIVE].fd < 0;
		if (live_ended || collector_target_gone(collector))
			return error_gone();
		TRY(wait_step(collector, -1, since_ns, REPLY_SECONDS));
	}
	return NULL;
}

static struct ilmap_error *send_command(struct collector *collector, const void *message, size_t size, int *fd)
{
	if (collector->socket.folder < 0) {
		TRY(command_await_ready(collector));
		*fd = collector->next_connection;
		collector->next_connection = -1;
	} else if ((*fd = socket_connect(collector->socket.path)) < 0) {
		return errno == EACCES ? error_other_user(collector->pid)
		       : errno == ENOENT || errno == ECONNREFUSED
			       ? error_new(ERROR_CANCELLED, "the process has closed its diagnostics socket")
			       : error_from_errno("cannot connect to the runtime");
	}
	return socket_send(*fd, message, size) ? NULL : error_gone();
}

// Reads no further, since a stream may follow.
static struct ilmap_error *receive(struct collector *collector, int fd, uint8_t *bytes, size_t size)
{
	for (int64_t since_ns = monotonic_ns(); size;) {
		ssize_t count = read(fd, bytes, size);
		if (count > 0) {
			bytes += count;
			size -= (size_t)count;
		} else if (count < 0 && errno == EAGAIN) {
			TRY(wait_step(collector, fd, since_ns, REPLY_SECONDS));
		} else {
			return error_new(ERROR_CANCELLED, "the runtime hung up without an answer");
		}
	}
	return NULL;
}

static struct ilmap_error *exchange(struct collector *collector, const void *message, size_t size, int *fd,
				    struct ipc_reply *ret)
{
	TRY(send_command(collector, message, size, fd));
	uint8_t reply[IPC_REPLY_LIMIT];
	TRY(receive(collector, *fd, reply, IPC_HEADER_SIZE));
	size_t reply_size = ipc_reply_size(reply);
	if (reply_size)
		TRY(receive(collector, *fd, reply + IPC_HEADER_SIZE, reply_size - IPC_HEADER_SIZE));
	if (!ipc_decode_reply(reply, reply_size, ret))
		return error_new(ERROR_FORMAT, "the answer is not that of a .NET runtime");
	return NULL;
}

static struct ilmap_error *try_start(struct collector *collector, struct live_stream *stream,
				     const struct ipc_session *session, struct ipc_reply *ret)
{
	CLEANUP(writer_deinit) struct writer message = {0};
	ipc_encode_collect(&message, session);
	if (message.failed)
		return error_no_memory();
	CLEANUP(closep) int fd = -1;
	TRY(exchange(collector, message.bytes.items, message.bytes.count, &fd, ret));
	if (ret->ok) {
		*stream = (struct live_stream){.fd = fd, .id = ret->session_id};
		fd = -1;
	}
	return NULL;
}

struct ilmap_error *command_start(struct collector *collector, enum session_kind kind,
				  struct ipc_session session)
{
	struct ipc_reply reply = {0};
	TRY(try_start(collector, &collector->streams[kind], &session, &reply));
	if (!reply.ok && !session.stacks) {
		session.stacks = true;
		TRY(try_start(collector, &collector->streams[kind], &session, &reply));
	}
	if (reply.ok)
		return NULL;
	if (reply.hresult == IPC_UNKNOWN_COMMAND)
		return error_new(ERROR_UNSUPPORTED,
				 "the runtime is too old: recording needs .NET Core 3.1 or later");
	return error_new(ERROR_UNSUPPORTED, "the runtime refused to start a session (HRESULT 0x%08x)",
			 reply.hresult);
}

struct ilmap_error *command_stop(struct collector *collector, enum session_kind kind)
{
	uint8_t message[IPC_STOP_SIZE];
	ipc_encode_stop(message, collector->streams[kind].id);
	CLEANUP(closep) int fd = -1;
	CLEANUP(error_destroyp)
	struct ilmap_error *refusal = send_command(collector, message, sizeof(message), &fd);
	if (refusal && refusal->code != ERROR_CANCELLED)
		return TAKE(refusal);
	// A runtime that takes no more commands may be exiting, and then ends the stream by itself.
	for (int64_t since_ns = monotonic_ns(); collector->streams[kind].fd >= 0;) {
		if (refusal && monotonic_ns() - since_ns > REPLY_SECONDS * NANOSECONDS_PER_SECOND)
			return TAKE(refusal);
		TRY(wait_step(collector, -1, since_ns, RUNDOWN_SECONDS));
	}
	// The reply follows the stream. Hanging up before it would be a broken pipe for the target.
	if (fd >= 0)
		socket_receive_prompt(fd, message, sizeof(message));
	return NULL;
}

struct ilmap_error *command_resume(struct collector *collector)
{
	uint8_t message[IPC_HEADER_SIZE];
	ipc_encode_resume(message);
	CLEANUP(closep) int fd = -1;
	struct ipc_reply reply; // .NET Core 3.1 refuses, but never waits either.
	return exchange(collector, message, sizeof(message), &fd, &reply);
}
