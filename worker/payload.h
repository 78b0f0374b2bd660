// Turns the fields of a CTF event back into the bytes that the event has in EventPipe.
#pragma once

#include <babeltrace2/babeltrace.h>

#include "base/writer.h"

// The index of a structure's member, or -1. The class may be NULL.
int member_index(const bt_field_class *structure, const char *name);
// 0 for a field that is no integer.
uint64_t integer_value(const bt_field *field);

// The runtime packs an event with many fields, or with an array, into `length` and the bytes `__data__`.
bool payload_is_packed(const bt_field_class *fields);
// False if the event contradicts itself, which means that its packet is damaged.
bool payload_write_packed(const bt_field *fields, struct writer *out);
void payload_write_typed(const bt_field *fields, struct writer *out);
