#include "parsers/ipc/message.h"

#include <ctype.h>
#include <errno.h>

#include "base/binary.h"
#include "base/text.h"

static const char message_magic[] = "DOTNET_IPC_V1", advertise_magic[] = "ADVR_V1";

// The command set is the low byte.
enum command {
	STOP_TRACING = 0x0102,
	COLLECT_TRACING_2 = 0x0302,
	COLLECT_TRACING_3 = 0x0402,
	RESUME_RUNTIME = 0x0104,
	SERVER_OK = 0x00ff,
	SERVER_ERROR = 0xffff,
};

enum {
	SIZE_OFFSET = sizeof(message_magic),
	COMMAND_OFFSET = SIZE_OFFSET + sizeof(uint16_t),
	FORMAT_NETTRACE = 1,
};

static void store_header(uint8_t *out, enum command command, size_t size)
{
	memset(out, 0, IPC_HEADER_SIZE);
	memcpy(out, message_magic, sizeof(message_magic));
	store_u16(out + SIZE_OFFSET, (uint16_t)size);
	store_u16(out + COMMAND_OFFSET, (uint16_t)command);
}

// Its length counts the terminator, and NULL has none.
static void write_string(struct writer *w, const char *text)
{
	size_t length_field = w->bytes.count;
	write_u32(w, 0);
	w->failed |= text && !text_append_utf16(&w->bytes, text);
	patch_u32(w, length_field,
		  (uint32_t)((w->bytes.count - length_field - sizeof(uint32_t)) / sizeof(uint16_t)));
}

void ipc_encode_collect(struct writer *w, const struct ipc_session *session)
{
	write_zeros(w, IPC_HEADER_SIZE);
	write_u32(w, session->buffer_mib);
	write_u32(w, FORMAT_NETTRACE);
	write_u8(w, session->rundown);
	if (!session->stacks)
		write_u8(w, session->stacks);
	write_u32(w, (uint32_t)session->provider_count);
	for (size_t i = 0; i < session->provider_count; i++) {
		write_u64(w, session->providers[i].keywords);
		write_u32(w, session->providers[i].level);
		write_string(w, session->providers[i].name);
		write_string(w, session->providers[i].arguments);
	}
	if (!w->failed)
		store_header(w->bytes.items, session->stacks ? COLLECT_TRACING_2 : COLLECT_TRACING_3,
			     w->bytes.count);
}

void ipc_encode_stop(uint8_t out[IPC_STOP_SIZE], uint64_t session_id)
{
	store_header(out, STOP_TRACING, IPC_STOP_SIZE);
	store_u64(out + IPC_HEADER_SIZE, session_id);
}

void ipc_encode_resume(uint8_t out[IPC_HEADER_SIZE])
{
	store_header(out, RESUME_RUNTIME, IPC_HEADER_SIZE);
}

size_t ipc_reply_size(const uint8_t header[IPC_HEADER_SIZE])
{
	size_t size = load_u16(header + SIZE_OFFSET);
	uint16_t command = load_u16(header + COMMAND_OFFSET);
	bool known = memcmp(header, message_magic, sizeof(message_magic)) == 0 &&
		     (command == SERVER_OK || command == SERVER_ERROR);
	return known && size >= IPC_HEADER_SIZE && size <= IPC_REPLY_LIMIT ? size : 0;
}

bool ipc_decode_reply(const uint8_t *bytes, size_t size, struct ipc_reply *ret)
{
	if (size < IPC_HEADER_SIZE || ipc_reply_size(bytes) != size)
		return false;
	struct cursor payload = cursor_over(bytes + IPC_HEADER_SIZE, size - IPC_HEADER_SIZE);
	*ret = (struct ipc_reply){.ok = load_u16(bytes + COMMAND_OFFSET) == SERVER_OK};
	if (ret->ok)
		ret->session_id = cursor_u64(&payload); // Stays 0 in the shorter reply to a resume.
	else
		ret->hresult = cursor_u32(&payload);
	return true;
}

bool ipc_decode_advertise(const uint8_t *bytes, size_t size, struct ipc_advertise *ret)
{
	if (size != IPC_ADVERTISE_SIZE || memcmp(bytes, advertise_magic, sizeof(advertise_magic)) != 0)
		return false;
	memcpy(ret->cookie, bytes + sizeof(advertise_magic), IPC_COOKIE_SIZE);
	ret->pid = load_u64(bytes + sizeof(advertise_magic) + IPC_COOKIE_SIZE);
	return true;
}

// Reads digits and a dash; gives what follows, or NULL.
static const char *parse_field(const char *text, uint64_t *ret)
{
	if (!text || !isdigit((unsigned char)*text))
		return NULL;
	char *end;
	errno = 0;
	*ret = strtoull(text, &end, 10);
	return !errno && *end == '-' ? end + 1 : NULL;
}

bool ipc_parse_socket_name(const char *name, uint32_t *pid, uint64_t *key)
{
	static const char prefix[] = "dotnet-diagnostic-";
	if (!text_starts_with(name, prefix))
		return false;
	uint64_t number = 0;
	const char *rest = parse_field(parse_field(name + strlen(prefix), &number), key);
	*pid = (uint32_t)number;
	return rest && strcmp(rest, "socket") == 0 && number <= INT32_MAX;
}
