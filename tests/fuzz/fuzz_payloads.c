// The payload decoders and the join, without a container in the way. The input is a list of records: one byte
// each of kind, provider, id, pid, thread and step in time, two of size, and the payload.
#include "base/cursor.h"
#include "consumer/tables/join/join.h"
#include "tests/fuzz/tables.h"

static struct record next_record(struct cursor *c, int64_t *time)
{
	struct record record = {.kind = cursor_u8(c) % (RECORD_WATERMARK + 1)};
	record.provider = cursor_u8(c) % PROVIDER_COUNT;
	record.id = cursor_u8(c);
	// A byte of -1 stands for RECORD_NO_PID or RECORD_NO_THREAD.
	record.pid = (uint32_t)(int8_t)cursor_u8(c);
	record.thread = (uint64_t)(int8_t)cursor_u8(c);
	int64_t step =
		(int8_t)cursor_u8(c); // NOLINT(bugprone-signed-char-misuse,cert-str34-c): time may go back.
	record.time = *time += step * step * step * 100;
	uint16_t size = cursor_u16(c);
	if (record.kind == RECORD_EVENT) {
		record.payload = cursor_take(c, size);
		record.size = size;
		record.pointer_size = sizeof(uint64_t);
	} else {
		record.until = record.time + size;
		record.count = size % 4;
	}
	return record;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(ilmap_closep) struct ilmap *map = NULL;
	CLEANUP(join_destroyp) struct join *join = NULL;
	require(!tables_create(&map) && !join_create(map, (struct join_options){0}, &join));
	struct record_sink *sink = join_sink(join);
	sink->facts.format = "nettrace";
	struct cursor c = cursor_over(data, size);
	int64_t time = 0;
	for (struct record record = next_record(&c, &time); !c.overrun; record = next_record(&c, &time)) {
		if (record.kind != RECORD_EVENT || event_filter_has(&sink->wanted, record.provider, record.id))
			require(!sink->push(sink, &record, 1));
		if (record.kind == RECORD_WATERMARK && record.id == 1) {
			require(!join_forget(join, 1));
			join_publish(join);
			look_up_each_version(map);
		}
	}
	require(!join_finish(join));
	exercise_tables(map);
	return 0;
}
