#include "base/json.h"

#include "base/text.h"

enum {
	ASCII_DELETE = 0x7f
};

static int append_chunk(const char *chunk, size_t size, void *context)
{
	struct writer *w = context;
	// jansson leaves DEL as it is, and DEL can stand only inside a string.
	for (const char *del; (del = memchr(chunk, ASCII_DELETE, size));) {
		write_bytes(w, chunk, (size_t)(del - chunk));
		write_text(w, "\\u007F");
		size -= (size_t)(del + 1 - chunk);
		chunk = del + 1;
	}
	write_bytes(w, chunk, size);
	return w->failed ? -1 : 0;
}

void write_json_tree(struct writer *w, json_t *tree)
{
	if (!tree ||
	    json_dump_callback(tree, append_chunk, w, JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII))
		w->failed = true;
	json_decref(tree);
}

typedef int8_t byte_lanes __attribute__((vector_size(16)));

static inline byte_lanes special_lanes(byte_lanes lanes)
{
	// The lanes are signed, so the first test catches all that is not ASCII too.
	return (lanes < ' ') | (lanes == '"') | (lanes == '\\') | (lanes == ASCII_DELETE);
}

static inline byte_lanes copy_lanes(char *out, const char *text)
{
	byte_lanes lanes;
	memcpy(&lanes, text, sizeof(lanes));
	memcpy(out, &lanes, sizeof(lanes));
	return lanes;
}

// For fewer than 16 bytes. Every lane gets one of them, or a space.
static inline byte_lanes copy_short(char *out, const char *text, size_t length)
{
	typedef uint64_t halves __attribute__((vector_size(16)));
	if (length >= sizeof(uint64_t)) {
		size_t last = length - sizeof(uint64_t);
		halves ends = {load_u64(text), load_u64(text + last)};
		store_u64(out, ends[0]);
		store_u64(out + last, ends[1]);
		return (byte_lanes)ends;
	}
	uint64_t gathered = UINT64_C(0x2020202020202020);
	for (size_t i = 0; i < length; i++)
		gathered = gathered << 8 | (uint8_t)(out[i] = text[i]);
	return (byte_lanes)(halves){gathered, gathered};
}

// Copies the text, and says whether it can stand in JSON as it is.
static inline bool copy_plain(char *out, const char *text, size_t length)
{
	size_t last = length - MIN_OF(length, sizeof(byte_lanes));
	byte_lanes special = special_lanes(length < sizeof(byte_lanes) ? copy_short(out, text, length)
								       : copy_lanes(out + last, text + last));
	for (size_t i = 0; i < last; i += sizeof(byte_lanes))
		special |= special_lanes(copy_lanes(out + i, text + i));
	uint64_t halves[2];
	memcpy(halves, &special, sizeof(halves));
	return !(halves[0] | halves[1]);
}

__attribute__((noinline)) static void write_escaped(struct writer *w, const char *text, size_t length)
{
	json_t *string = json_stringn(text, length);
	CLEANUP(arena_deinit) struct arena arena = {0};
	// Paths of this machine need not be UTF-8.
	write_json_tree(w, string ? string : json_string(text_from_bytes(&arena, text, length)));
}

void write_json_string(struct writer *w, const char *text)
{
	if (!text) {
		write_text(w, "null");
		return;
	}
	size_t length = strlen(text);
	char *out = writer_room(w, length + sizeof("\"\""));
	if (!out)
		return;
	*out++ = '"';
	if (copy_plain(out, text, length)) {
		writer_advance(w, FORMAT_LITERAL(out + length, "\""));
		return;
	}
	write_escaped(w, text, length);
}
