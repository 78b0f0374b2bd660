// Holds records until a watermark lets them out in time order. Records of equal time keep their order.
//
// Input comes in long ascending runs, one thread's or one CPU's, so records are copied end to end and only the
// runs are merged. A zeroed sorter is empty.
#pragma once

#include "base/array.h"
#include "parsers/records.h"

struct sorter_run {
	int64_t time; // Of its next record.
	uint64_t serial;
	struct held_record *next;
	struct sorter_chunk *chunk;
};

struct sorter {
	ARRAY(struct sorter_run) heap;
	uint64_t runs_begun;
	size_t reserved; // Bytes in all chunks.
	struct sorter_chunk *chunks, *spare, *filling;
	struct held_record *last; // In `filling`, while its run can still grow.
};

// Copies the record and the first `payload_size` bytes of an event's payload. False means no memory.
bool sorter_add(struct sorter *sorter, const struct record *record, uint32_t payload_size);
// Takes out the earliest record if it is not later than `until`. It lasts until the next sorter_add.
const struct record *sorter_next(struct sorter *sorter, int64_t until);
void sorter_deinit(struct sorter *sorter);
