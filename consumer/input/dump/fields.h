// Reads JSON objects into structs by tables of their fields, whatever the order of the keys. Unknown keys are
// skipped, since later releases may add some.
#pragma once

#include "base/arena.h"
#include "parsers/json/scanner.h"

struct field_reader {
	struct scanner scanner;
	struct arena *arena; // For strings.
	// The first value that was refused. Reading goes on until the schema is known, which may explain it.
	struct ilmap_error *problem;
	bool schema_known;
	// Where the reader is, for messages.
	const char *list;
	size_t item;
};

enum field_flags {
	REQUIRED = 0x1,
	NULLABLE = 0x2, // null leaves the member as it is.
};

struct field {
	struct scan_text key;
	enum scan_kind kind; // SCAN_TRUE stands for both booleans.
	unsigned flags;
	size_t offset;
	// Takes the next value, which is of the field's kind.
	void (*read)(struct field_reader *reader, const struct field *field, void *member);
};

// `type` is a pair such as AS_TEXT.
#define FIELD(key, type, flags, owner, member) FIELD_AT(key, type, flags, offsetof(owner, member))
// For a function that takes the whole struct.
#define WHOLE_FIELD(key, kind, read, flags) FIELD_AT(key, kind, read, flags, 0)
#define FIELD_AT(key, kind, read, flags, offset)                                                               \
	{                                                                                                      \
		{key, sizeof(key) - 1}, kind, flags, offset, read                                              \
	}

#define AS_BOOL SCAN_TRUE, read_bool
#define AS_U32 SCAN_NUMBER, read_u32
#define AS_I32 SCAN_NUMBER, read_i32
#define AS_U64 SCAN_NUMBER, read_u64
#define AS_TIME SCAN_NUMBER, read_time
#define AS_HEX32 SCAN_STRING, read_hex32
#define AS_HEX64 SCAN_STRING, read_hex64
#define AS_STRING(read) SCAN_STRING, read
#define AS_TEXT AS_STRING(read_text)

typedef void field_function(struct field_reader *reader, const struct field *field, void *member);
field_function read_bool, read_u32, read_i32, read_u64, read_time, read_hex32, read_hex64, read_text;

// Gives the value, from 0 to `last`, whose name the next string is; 0 after refusing it.
#define READ_WORD(reader, field, name_of, last)                                                                \
	({                                                                                                     \
		struct scan_text word_ = scan_string(&(reader)->scanner);                                      \
		unsigned value_ = 0;                                                                           \
		while (value_ <= (last) && !is_word(word_, name_of(value_)))                                   \
			value_++;                                                                              \
		if (value_ > (last))                                                                           \
			refuse_field(reader, field, "is an unknown word");                                     \
		value_ <= (last) ? value_ : 0;                                                                 \
	})
// `word` may be NULL.
bool is_word(struct scan_text text, const char *word);

// Takes the next value, which must be an object. Gives a bit for each field whose key it has, or 0 if
// anything has been refused so far.
#define READ_OBJECT(reader, fields, object) read_object(reader, fields, COUNT_OF(fields), object)
uint64_t read_object(struct field_reader *reader, const struct field *fields, size_t count, void *object);

// Takes the next value, an array. `read_item` takes the item at `*index`, and gives false for no memory.
void read_array(struct field_reader *reader, bool (*read_item)(struct field_reader *reader), size_t *index);

void refuse(struct field_reader *reader, const char *problem);
void refuse_field(struct field_reader *reader, const struct field *field, const char *problem);
