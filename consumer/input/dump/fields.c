#include "consumer/input/dump/fields.h"

#include <inttypes.h>

#include "base/hex.h"

static void refuse_with(struct field_reader *reader, struct ilmap_error *err)
{
	if (reader->list)
		err = error_in(err, "%s[%zu]", reader->list, reader->item);
	err = error_in(err, "byte %" PRIu64, scan_offset(&reader->scanner));
	if (reader->schema_known)
		scan_fail(&reader->scanner, err);
	else
		reader->problem = err;
}

static bool is_sound(const struct field_reader *reader)
{
	return !reader->problem && !reader->scanner.err;
}

void refuse(struct field_reader *reader, const char *problem)
{
	if (is_sound(reader))
		refuse_with(reader, error_new(ERROR_FORMAT, "%s", problem));
}

void refuse_field(struct field_reader *reader, const struct field *field, const char *problem)
{
	if (is_sound(reader))
		refuse_with(reader, error_new(ERROR_FORMAT, "\"%s\" %s", field->key.bytes, problem));
}

void read_bool(struct field_reader *reader, UNUSED const struct field *field, void *member)
{
	*(bool *)member = scan_peek(&reader->scanner) == SCAN_TRUE;
	scan_skip(&reader->scanner);
}

// Gives the two's complement of a number from -`lowest` to `highest`.
static inline uint64_t read_number(struct field_reader *reader, const struct field *field, uint64_t lowest,
				   uint64_t highest)
{
	bool negative;
	uint64_t magnitude;
	if (scan_integer(&reader->scanner, &negative, &magnitude) && magnitude <= (negative ? lowest : highest))
		return negative ? -magnitude : magnitude;
	refuse_field(reader, field, "is not a whole number in its range");
	return 0;
}

void read_u32(struct field_reader *reader, const struct field *field, void *member)
{
	*(uint32_t *)member = (uint32_t)read_number(reader, field, 0, UINT32_MAX);
}

void read_i32(struct field_reader *reader, const struct field *field, void *member)
{
	*(int32_t *)member = (int32_t)read_number(reader, field, (uint64_t)INT32_MAX + 1, INT32_MAX);
}

void read_u64(struct field_reader *reader, const struct field *field, void *member)
{
	*(uint64_t *)member = read_number(reader, field, 0, INT64_MAX);
}

// The ends of the range stand for "always", and jq, which holds numbers as doubles, rounds them past it.
void read_time(struct field_reader *reader, const struct field *field, void *member)
{
	bool negative;
	uint64_t magnitude = 0;
	if (!scan_integer(&reader->scanner, &negative, &magnitude))
		refuse_field(reader, field, "is not a whole number of nanoseconds");
	if (magnitude > INT64_MAX)
		*(int64_t *)member = negative ? INT64_MIN : INT64_MAX;
	else
		*(int64_t *)member = negative ? -(int64_t)magnitude : (int64_t)magnitude;
}

static uint64_t read_hex(struct field_reader *reader, const struct field *field, size_t max_digits)
{
	struct scan_text text = scan_string(&reader->scanner);
	size_t prefix = strlen("0x");
	bool valid =
		text.length > prefix && text.length <= prefix + max_digits && !memcmp(text.bytes, "0x", prefix);
	uint64_t value = 0;
	for (size_t i = prefix; valid && i < text.length; i++) {
		int digit = hex_digit_value(text.bytes[i]);
		valid = digit >= 0;
		value = value * 16 + (uint64_t)digit;
	}
	if (!valid)
		refuse_field(reader, field, "is not a 0x string in its range");
	return value;
}

void read_hex32(struct field_reader *reader, const struct field *field, void *member)
{
	*(uint32_t *)member = (uint32_t)read_hex(reader, field, 2 * sizeof(uint32_t));
}

void read_hex64(struct field_reader *reader, const struct field *field, void *member)
{
	*(uint64_t *)member = read_hex(reader, field, 2 * sizeof(uint64_t));
}

void read_text(struct field_reader *reader, UNUSED const struct field *field, void *member)
{
	struct scan_text text = scan_string(&reader->scanner);
	if (!(*(const char **)member = arena_strndup(reader->arena, text.bytes, text.length)))
		scan_fail(&reader->scanner, error_no_memory());
}

bool is_word(struct scan_text text, const char *word)
{
	return word && strncmp(word, text.bytes, text.length) == 0 && !word[text.length];
}

static void read_value(struct field_reader *reader, const struct field *field, void *object)
{
	static const char *const problems[] = {
		[SCAN_OBJECT] = "is not an object",   [SCAN_ARRAY] = "is not an array",
		[SCAN_STRING] = "is not a string",    [SCAN_NUMBER] = "is not a number",
		[SCAN_TRUE] = "is not true or false",
	};
	enum scan_kind kind = scan_peek(&reader->scanner);
	if ((kind == SCAN_FALSE ? SCAN_TRUE : kind) == field->kind) {
		field->read(reader, field, (char *)object + field->offset);
		return;
	}
	scan_skip(&reader->scanner);
	if (kind != SCAN_NULL || !(field->flags & NULLABLE))
		refuse_field(reader, field, problems[field->kind]);
}

uint64_t read_object(struct field_reader *reader, const struct field *fields, size_t count, void *object)
{
	struct scanner *scanner = &reader->scanner;
	if (scan_peek(scanner) != SCAN_OBJECT) {
		scan_skip(scanner);
		refuse(reader, "an object was expected");
		return 0;
	}
	scan_enter(scanner);
	uint64_t seen = 0; // No table has 64 fields.
	for (size_t i = 0; scan_member(scanner, &fields->key, sizeof(*fields), count, &i); i++) {
		if (i < count && (seen >> i & 1))
			refuse_field(reader, &fields[i], "appears twice");
		if (i < count && !(seen >> i & 1))
			read_value(reader, &fields[i], object);
		else
			scan_skip(scanner);
		seen |= UINT64_C(1) << i;
	}
	for (size_t i = 0; i < count; i++) {
		if (!(seen >> i & 1) && (fields[i].flags & REQUIRED))
			refuse_field(reader, &fields[i], "is missing");
	}
	return is_sound(reader) ? seen : 0;
}

void read_array(struct field_reader *reader, bool (*read_item)(struct field_reader *reader), size_t *index)
{
	scan_enter(&reader->scanner);
	for (*index = 0; scan_item(&reader->scanner); ++*index) {
		if (!read_item(reader))
			scan_fail(&reader->scanner, error_no_memory());
	}
}
