#include "parsers/json/scanner.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <unicode/utf16.h>
#include <unicode/utf8.h>

#include "base/hex.h"
#include "base/text_decoder.h"

enum {
	// After a peek, this much is in the window: any literal, and any number worth reading. Zeros of the
	// same length follow the input, so a fixed-size read needs no check of its own.
	LOOKAHEAD = 64,
	MAX_DEPTH = 64,
};

// Up to here a double holds every whole number.
#define MAX_EXACT_DOUBLE 0x1p53

uint64_t scan_offset(const struct scanner *s)
{
	return s->window_offset + (s->err || !s->pos ? 0 : (uint64_t)(s->pos - (const char *)s->window.items));
}

void scan_fail(struct scanner *s, struct ilmap_error *err)
{
	static const char nothing[LOOKAHEAD];
	if (s->err) {
		error_destroy(err);
		return;
	}
	s->err = err;
	s->pos = s->end = nothing;
	s->ended = true;
}

static void fail_syntax(struct scanner *s, const char *problem)
{
	if (!s->err)
		scan_fail(s, error_new(ERROR_FORMAT, "byte %" PRIu64 ": %s", scan_offset(s),
				       s->pos == s->end ? "the JSON is cut short" : problem));
}

// Keeps the bytes from `pos` on, and reads until there are `wanted` of them or the input ends.
static void refill(struct scanner *s, size_t wanted)
{
	struct bytes *window = &s->window;
	s->window_offset = scan_offset(s);
	window->count = s->pos ? (size_t)(s->end - s->pos) : 0;
	if (window->count && s->pos != (const char *)window->items)
		memmove(window->items, s->pos, window->count);
	struct ilmap_error *err = NULL;
	while (!err && !s->ended && window->count < wanted)
		err = s->more(s->context, window, &s->ended);
	if (err || !ARRAY_RESERVE(window, LOOKAHEAD)) {
		scan_fail(s, err ?: error_no_memory());
		return;
	}
	memset(window->items + window->count, 0, LOOKAHEAD);
	s->pos = (const char *)window->items;
	s->end = s->pos + window->count;
}

static bool is_space(char character)
{
	return character == ' ' || character == '\n' || character == '\r' || character == '\t';
}

static char skip_space_slowly(struct scanner *s)
{
	for (;;) {
		const char *pos = s->pos;
		while (is_space(*pos))
			pos++;
		s->pos = pos;
		if (s->ended || s->end - pos >= LOOKAHEAD)
			return *pos;
		refill(s, LOOKAHEAD);
	}
}

// Gives the next character that is no white space, without taking it.
static inline char next_character(struct scanner *s)
{
	return UNLIKELY(*s->pos <= ' ' || s->end - s->pos < LOOKAHEAD) ? skip_space_slowly(s) : *s->pos;
}

static bool starts_with(const struct scanner *s, const char *text)
{
	return memcmp(s->pos, text, strlen(text)) == 0;
}

void scan_start(struct scanner *s)
{
	refill(s, LOOKAHEAD);
	if (starts_with(s, UTF8_BYTE_ORDER_MARK))
		s->pos += strlen(UTF8_BYTE_ORDER_MARK);
}

void scanner_deinit(struct scanner *s)
{
	array_deinit(&s->window);
	array_deinit(&s->decoded);
	error_destroy(s->err);
}

static bool is_digit(char character)
{
	return character >= '0' && character <= '9';
}

enum scan_kind scan_peek(struct scanner *s)
{
	char first = next_character(s);
	if (is_digit(first) || first == '-')
		return SCAN_NUMBER;
	if (first == '"')
		return SCAN_STRING;
	if (first == '{' || first == '[')
		return first == '{' ? SCAN_OBJECT : SCAN_ARRAY;
	if (starts_with(s, "null"))
		return SCAN_NULL;
	if (starts_with(s, "true") || starts_with(s, "false"))
		return first == 't' ? SCAN_TRUE : SCAN_FALSE;
	if (s->pos != s->end)
		fail_syntax(s, "a JSON value was expected");
	return SCAN_END;
}

void scan_enter(struct scanner *s)
{
	s->pos++;
	s->just_entered = true;
}

static inline bool goes_on(struct scanner *s, char closer)
{
	char next = next_character(s);
	bool first = s->just_entered;
	s->just_entered = false;
	if (next == closer) {
		s->pos++;
		return false;
	}
	if (next == ',' && !first)
		s->pos++;
	else if (!first || s->pos == s->end)
		fail_syntax(s, "a comma or a closing bracket was expected");
	return !s->err;
}

bool scan_item(struct scanner *s)
{
	return goes_on(s, ']');
}

// NULL after a failure.
static json_t *decode(struct scanner *s, size_t length)
{
	json_error_t error;
	errno = 0;
	json_auto_t *value = json_loadb(s->pos, length, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, &error);
	if (errno == ENOMEM)
		scan_fail(s, error_no_memory());
	else if (!value)
		fail_syntax(s, error.text);
	return s->err ? NULL : TAKE(value);
}

typedef int8_t byte_lanes __attribute__((vector_size(16)));

// Finds the next quote, backslash, control character or byte that is not ASCII. The lanes are signed.
static const char *find_special(const char *pos)
{
	for (;; pos += sizeof(byte_lanes)) {
		byte_lanes lanes;
		memcpy(&lanes, pos, sizeof(lanes));
		byte_lanes special = (lanes < ' ') | (lanes == '"') | (lanes == '\\');
		uint64_t halves[2];
		memcpy(halves, &special, sizeof(halves));
		if (halves[0] | halves[1])
			return pos + (halves[0] ? __builtin_ctzll(le64toh(halves[0])) / 8
						: 8 + __builtin_ctzll(le64toh(halves[1])) / 8);
	}
}

// Gives the length of the string at `pos`, with its quotes, once all of it is in the window; 0 after a failure.
static size_t measure_string(struct scanner *s)
{
	for (size_t length = 1; !s->err;) {
		size_t left = (size_t)(s->end - s->pos);
		if (length < left)
			length = (size_t)(find_special(s->pos + length) - s->pos);
		if (UNLIKELY(length - 1 > SCAN_MAX_STRING_SIZE)) {
			scan_fail(s, error_new(ERROR_LIMIT, "byte %" PRIu64 ": a string is longer than %zu MiB",
					       scan_offset(s), SCAN_MAX_STRING_SIZE / MIB));
		} else if (length < left && s->pos[length] == '"') {
			return length + 1;
		} else if (length < left) {
			length += s->pos[length] == '\\' ? 2 : 1;
		} else if (s->ended) {
			s->pos = s->end;
			fail_syntax(s, "a string has no end");
		} else {
			refill(s, length + 1);
		}
	}
	return 0;
}

// Gives the UTF-16 unit of the escape at `*pos`, or -1. A quote ends the string, so this stays within it.
static UChar32 take_escape(const char **pos)
{
	static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
	char letter = (*pos)[1];
	const char *known = letter ? strchr(letters, letter) : NULL;
	*pos += 2;
	if (letter != 'u')
		return known ? meanings[known - letters] : -1;
	UChar32 unit = 0;
	for (int i = 0; i < 4; i++) {
		int digit = hex_digit_value(*(*pos)++);
		if (digit < 0)
			return -1;
		unit = unit * 16 + digit;
	}
	return unit;
}

// Not above 0 for what a string may not hold.
static UChar32 take_character(const char **pos, const char *end)
{
	UChar32 character;
	if (**pos != '\\') {
		int32_t size = 0, left = (int32_t)(end - *pos);
		U8_NEXT((const uint8_t *)*pos, size, left, character);
		*pos += size;
		return character < ' ' ? -1 : character;
	}
	character = take_escape(pos);
	if (!U_IS_SURROGATE((uint32_t)character))
		return character;
	UChar32 trail = U16_IS_LEAD((uint32_t)character) && **pos == '\\' ? take_escape(pos) : -1;
	return U16_IS_TRAIL((uint32_t)trail) ? U16_GET_SUPPLEMENTARY(character, trail) : -1;
}

static struct scan_text decode_string(struct scanner *s)
{
	static const struct scan_text empty = {.bytes = ""};
	size_t length = measure_string(s), size = 0;
	if (!ARRAY_RESERVE(&s->decoded, length))
		scan_fail(s, error_no_memory());
	if (s->err)
		return empty;
	for (const char *pos = s->pos + 1, *end = s->pos + length - 1; pos < end;) {
		UChar32 character = take_character(&pos, end);
		if (character <= 0) {
			fail_syntax(s, "a string has a wrong escape, a control character or bad UTF-8");
			return empty;
		}
		U8_APPEND_UNSAFE(s->decoded.items, size, (uint32_t)character);
	}
	s->pos += length;
	return (struct scan_text){(const char *)s->decoded.items, size};
}

struct scan_text scan_string(struct scanner *s)
{
	const char *start = s->pos + 1, *end = find_special(start);
	if (*end != '"')
		return decode_string(s);
	s->pos = end + 1;
	return (struct scan_text){start, (size_t)(end - start)};
}

static const struct scan_text *key_at(const struct scan_text *keys, size_t stride, size_t index)
{
	return (const void *)((const char *)keys + index * stride);
}

// Keys are a few bytes long, for which a call of memcmp costs more than the loop.
static bool same_bytes(const char *a, const char *b, size_t length)
{
	size_t i = 0;
	while (i < length && a[i] == b[i])
		i++;
	return i == length;
}

static size_t find_key(struct scanner *s, const struct scan_text *keys, size_t stride, size_t count,
		       size_t first)
{
	struct scan_text key = scan_string(s);
	for (size_t tried = 0, i = first; tried < count; tried++, i++) {
		i = i < count ? i : 0;
		const struct scan_text *known = key_at(keys, stride, i);
		if (known->length == key.length && same_bytes(known->bytes, key.bytes, key.length))
			return i;
	}
	return count;
}

static inline bool comes_to_key(struct scanner *s)
{
	if (!goes_on(s, '}'))
		return false;
	if (next_character(s) != '"')
		fail_syntax(s, "a key was expected");
	return !s->err;
}

static inline bool comes_to_value(struct scanner *s)
{
	if (next_character(s) == ':')
		s->pos++;
	else
		fail_syntax(s, "a colon was expected");
	return !s->err;
}

bool scan_member(struct scanner *s, const struct scan_text *keys, size_t stride, size_t count, size_t *index)
{
	if (!comes_to_key(s))
		return false;
	*index = find_key(s, keys, stride, count, *index);
	return comes_to_value(s);
}

bool scan_any_member(struct scanner *s, struct bytes *key)
{
	if (!comes_to_key(s))
		return false;
	struct scan_text text = scan_string(s);
	if (!ARRAY_APPEND(key, text.bytes, text.length))
		scan_fail(s, error_no_memory());
	return comes_to_value(s);
}

// For forms such as 1e+16 and 96.0, which programs that hold numbers as doubles write.
static bool decode_number(struct scanner *s, uint64_t *magnitude)
{
	size_t length = MIN_OF(strspn(s->pos, "0123456789+-.eE"), (size_t)LOOKAHEAD);
	json_auto_t *number = decode(s, length);
	if (!number)
		return false;
	s->pos += length;
	double value = __builtin_fabs(json_number_value(number));
	*magnitude = value <= MAX_EXACT_DOUBLE ? (uint64_t)value : 0;
	return (double)*magnitude == value;
}

bool scan_integer(struct scanner *s, bool *negative, uint64_t *magnitude)
{
	*negative = *s->pos == '-';
	const char *digits = s->pos + *negative, *pos = digits;
	uint64_t value = 0;
	bool overflow = false;
	for (; is_digit(*pos); pos++) {
		overflow |= __builtin_mul_overflow(value, 10, &value);
		overflow |= __builtin_add_overflow(value, (unsigned)(*pos - '0'), &value);
	}
	bool padded = *digits == '0' && pos > digits + 1;
	if (UNLIKELY(overflow || padded || pos == digits || *pos == '.' || *pos == 'e' || *pos == 'E'))
		return decode_number(s, magnitude);
	s->pos = pos;
	*magnitude = value;
	return true;
}

static void skip_value(struct scanner *s, int depth)
{
	enum scan_kind kind = scan_peek(s);
	size_t index = 0;
	switch (kind) {
	case SCAN_OBJECT:
	case SCAN_ARRAY:
		scan_enter(s);
		if (depth == MAX_DEPTH)
			fail_syntax(s, "the JSON is nested too deeply");
		while (kind == SCAN_ARRAY ? scan_item(s) : scan_member(s, NULL, 0, 0, &index))
			skip_value(s, depth + 1);
		break;
	case SCAN_STRING:
		scan_string(s);
		break;
	case SCAN_NUMBER:
		scan_integer(s, &(bool){0}, &(uint64_t){0});
		break;
	case SCAN_TRUE:
	case SCAN_NULL:
	case SCAN_FALSE:
		s->pos += kind == SCAN_FALSE ? strlen("false") : strlen("true");
		break;
	case SCAN_END:
		fail_syntax(s, "a JSON value was expected");
		break;
	}
}

void scan_skip(struct scanner *s)
{
	skip_value(s, 0);
}
