#include "parsers/nettrace/threads.h"

#include "base/hash.h"
#include "parsers/nettrace/framing_v6.h"

enum thread_info {
	INFO_NAME = 1,
	INFO_PID = 2,
	INFO_THREAD_ID = 3,
	INFO_KEY_VALUE = 4,
};

// Keeps the index of a thread that has no id apart from real ids.
#define INDEX_AS_ID (UINT64_C(1) << 62)

struct thread_row {
	uint64_t key;
	struct os_thread thread;
	UT_hash_handle hh;
};

static void read_info(struct cursor *c, struct os_thread *thread)
{
	while (cursor_left(c)) {
		switch (cursor_u8(c)) {
		case INFO_PID:
			thread->pid = (uint32_t)cursor_varint(c);
			break;
		case INFO_THREAD_ID:
			thread->id = cursor_varint(c);
			break;
		case INFO_KEY_VALUE:
			nettrace6_string(c);
			__attribute__((fallthrough));
		case INFO_NAME:
			nettrace6_string(c);
			break;
		default:
			return; // From a later version, and of unknown length.
		}
	}
}

struct ilmap_error *threads_read_block(struct thread_table *table, struct cursor body, uint32_t default_pid,
				       bool *sound)
{
	while (cursor_left(&body)) {
		struct cursor c = cursor_split(&body, cursor_u16(&body));
		uint64_t index = cursor_varint(&c);
		struct os_thread thread = {
			.id = index | INDEX_AS_ID, .pid = default_pid, .definition = ++table->definitions};
		read_info(&c, &thread);
		if (c.overrun) {
			*sound = false;
			continue;
		}
		struct thread_row *row = HASH_GET_OR_ADD(table->rows, index);
		if (!row)
			return error_no_memory();
		row->thread = thread;
	}
	return NULL;
}

const struct os_thread *threads_find(struct thread_table *table, uint64_t index)
{
	const struct thread_row **recent = &table->recent[index % COUNT_OF(table->recent)];
	if (!*recent || (*recent)->key != index)
		*recent = HASH_GET(table->rows, index);
	return *recent ? &(*recent)->thread : NULL;
}

void threads_remove(struct thread_table *table, uint64_t index)
{
	struct thread_row *row = HASH_GET(table->rows, index);
	if (!row)
		return;
	table->recent[index % COUNT_OF(table->recent)] = NULL;
	HASH_DEL(table->rows, row);
	free(row);
}

void threads_clear(struct thread_table *table)
{
	HASH_DESTROY(table->rows, free);
	memset(table->recent, 0, sizeof(table->recent));
}
