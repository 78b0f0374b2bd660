#include "parsers/etl/kernel.h"

#include "base/text.h"
#include "parsers/etl/record.h"
#include "parsers/system.h"

enum {
	VERSION_WITH_PAGE_DIRECTORY = 3,
	VERSION_WITH_FLAGS = 4,
	SID_AUTHORITY_SIZE = 6,
};

// The SystemConfig event about CPUs, from Windows 8 on.
enum {
	VERSION_WITH_ARCHITECTURE = 3,
	SIZE_OF_COUNTS_AND_NAMES = 800,
	ARCHITECTURE_X86 = 0,
	ARCHITECTURE_X64 = 9,
};

// A TOKEN_USER and the SID that it points to, or a zero.
static void skip_user(struct cursor *c, size_t pointer_size)
{
	if (!cursor_u32(c))
		return;
	cursor_take(c, 2 * pointer_size - sizeof(uint32_t));
	cursor_u8(c); // The revision.
	size_t sub_authorities = cursor_u8(c);
	cursor_take(c, SID_AUTHORITY_SIZE + sub_authorities * sizeof(uint32_t));
}

struct ilmap_error *etl_process_translate(const struct etl_event *event, struct arena *arena,
					  struct record *ret)
{
	struct cursor c = cursor_over(event->payload, event->size);
	cursor_pointer(&c, event->pointer_size); // The kernel's key.
	uint32_t pid = cursor_u32(&c);
	if (c.overrun)
		pid = RECORD_NO_PID;
	cursor_take(&c, 3 * sizeof(uint32_t)); // Parent, session, exit status.
	if (event->version >= VERSION_WITH_PAGE_DIRECTORY)
		cursor_pointer(&c, event->pointer_size);
	if (event->version >= VERSION_WITH_FLAGS)
		cursor_u32(&c);
	skip_user(&c, event->pointer_size);
	const char *name = cursor_string(&c);
	const char *command_line = text_from_utf16(arena, cursor_utf16(&c));

	const char *payload = command_line ? arena_printf(arena, "%s%c%s", name, 0, command_line) : NULL;
	if (!payload)
		return error_no_memory();
	*ret = (struct record){
		.thread = RECORD_NO_THREAD,
		.pid = pid,
		.provider = PROVIDER_SYSTEM,
		.id = event->id == ETL_HOOK_PROCESS_START  ? SYSTEM_PROCESS_START
		      : event->id == ETL_HOOK_PROCESS_STOP ? SYSTEM_PROCESS_EXIT
							   : SYSTEM_PROCESS_RUNNING,
		.payload = (const uint8_t *)payload,
		.size = (uint32_t)(strlen(name) + strlen(command_line) + 2),
	};
	return NULL;
}

const char *etl_machine_arch(const struct etl_event *event)
{
	struct cursor c = cursor_over(event->payload, event->size);
	cursor_take(&c, SIZE_OF_COUNTS_AND_NAMES);
	cursor_pointer(&c, event->pointer_size); // Hyper-threading.
	cursor_pointer(&c, event->pointer_size); // The highest user address.
	uint16_t architecture = cursor_u16(&c);
	if (c.overrun || event->version < VERSION_WITH_ARCHITECTURE)
		return NULL;
	if (architecture == ARCHITECTURE_X86 && event->pointer_size == sizeof(uint32_t))
		return "x86";
	return architecture == ARCHITECTURE_X64 ? "x64" : NULL;
}
