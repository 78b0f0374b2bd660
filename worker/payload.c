#include "worker/payload.h"

#include <limits.h>

#include "base/text.h"

static bool is_a(const bt_field_class *class, bt_field_class_type type)
{
	return class && bt_field_class_type_is(bt_field_class_get_type(class), type);
}

static const char *member_name(const bt_field_class *structure, uint64_t index)
{
	return bt_field_class_structure_member_get_name(
		bt_field_class_structure_borrow_member_by_index_const(structure, index));
}

int member_index(const bt_field_class *structure, const char *name)
{
	uint64_t count = structure ? bt_field_class_structure_get_member_count(structure) : 0;
	for (uint64_t i = 0; i < count; i++) {
		if (!strcmp(member_name(structure, i), name))
			return (int)i;
	}
	return -1;
}

uint64_t integer_value(const bt_field *field)
{
	const bt_field_class *class = bt_field_borrow_class_const(field);
	if (is_a(class, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER))
		return (uint64_t)bt_field_integer_signed_get_value(field);
	return is_a(class, BT_FIELD_CLASS_TYPE_INTEGER) ? bt_field_integer_unsigned_get_value(field) : 0;
}

static size_t integer_size(const bt_field_class *class)
{
	if (!is_a(class, BT_FIELD_CLASS_TYPE_INTEGER))
		return 0;
	return (size_t)bt_field_class_integer_get_field_value_range(class) / CHAR_BIT;
}

static void write_array(const bt_field *array, struct writer *out)
{
	const bt_field_class *class =
		bt_field_class_array_borrow_element_field_class_const(bt_field_borrow_class_const(array));
	size_t size = integer_size(class), count = size ? (size_t)bt_field_array_get_length(array) : 0;
	bool is_signed = is_a(class, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER);
	char *pos = writer_room(out, count * size + sizeof(uint64_t));
	if (!pos)
		return;
	for (size_t i = 0; i < count; i++, pos += size) {
		const bt_field *element = bt_field_array_borrow_element_field_by_index_const(array, i);
		store_u64(pos, is_signed ? (uint64_t)bt_field_integer_signed_get_value(element)
					 : bt_field_integer_unsigned_get_value(element));
	}
	writer_advance(out, pos);
}

bool payload_is_packed(const bt_field_class *fields)
{
	return member_index(fields, "length") == 0 && member_index(fields, "__data__") > 0;
}

// The bytes are in one array, or in two if the metadata was widened.
bool payload_write_packed(const bt_field *fields, struct writer *out)
{
	size_t start = out->bytes.count;
	uint64_t count = bt_field_class_structure_get_member_count(bt_field_borrow_class_const(fields));
	for (uint64_t i = count - 2; i < count; i++) {
		const bt_field *field = bt_field_structure_borrow_member_field_by_index_const(fields, i);
		if (is_a(bt_field_borrow_class_const(field), BT_FIELD_CLASS_TYPE_ARRAY))
			write_array(field, out);
	}
	const bt_field *length = bt_field_structure_borrow_member_field_by_index_const(fields, 0);
	return out->bytes.count - start == integer_value(length);
}

void payload_write_typed(const bt_field *fields, struct writer *out)
{
	const bt_field_class *structure = bt_field_borrow_class_const(fields);
	for (uint64_t i = 0, count = bt_field_class_structure_get_member_count(structure); i < count; i++) {
		const bt_field *field = bt_field_structure_borrow_member_field_by_index_const(fields, i);
		const bt_field_class *class = bt_field_borrow_class_const(field);
		if (is_a(class, BT_FIELD_CLASS_TYPE_STRING)) {
			// In libbabeltrace2 2.0.4, the value of an empty string is that of an earlier event.
			const char *text =
				bt_field_string_get_length(field) ? bt_field_string_get_value(field) : "";
			out->failed |= !text_append_utf16(&out->bytes, text);
		} else if (is_a(class, BT_FIELD_CLASS_TYPE_ARRAY)) {
			write_array(field, out);
		} else if (member_name(structure, i)[0] != '_') { // That would be LTTng's length of an array.
			uint64_t value = htole64(integer_value(field));
			write_bytes(out, &value, integer_size(class));
		}
	}
}
