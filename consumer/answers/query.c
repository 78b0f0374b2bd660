#include "consumer/answers/query.h"

#include <string.h>

#include "base/hex.h"
#include "base/macros.h"

enum {
	// WinDbg writes a backtick between the halves of an address.
	LOW_HALF_DIGITS = 8
};

// The last two are the no-break space and the byte-order mark, which web pages and editors add unseen.
static const char *const blanks[] = {" ", "\t", "\r", "\n", "\f", "\v", "\xc2\xa0", "\xef\xbb\xbf"};

static size_t slice_length(struct slice text)
{
	return (size_t)(text.end - text.start);
}

static bool is_visible(char byte)
{
	return byte > ' ' && byte <= '~';
}

static bool drop_blank(struct slice *text)
{
	for (size_t i = 0; i < COUNT_OF(blanks); i++) {
		size_t length = strlen(blanks[i]);
		if (length > slice_length(*text))
			continue;
		if (memcmp(text->start, blanks[i], length) == 0) {
			text->start += length;
			return true;
		}
		if (memcmp(text->end - length, blanks[i], length) == 0) {
			text->end -= length;
			return true;
		}
	}
	return false;
}

struct slice slice_trim(struct slice text)
{
	while (text.start < text.end && !(is_visible(text.start[0]) && is_visible(text.end[-1])) &&
	       drop_blank(&text))
		;
	return text;
}

// A value that was copied from a list, a JSON file or a disassembly brings its punctuation along.
static struct slice drop_punctuation(struct slice text)
{
	if (slice_length(text) && (text.end[-1] == ',' || text.end[-1] == ';' || text.end[-1] == ':'))
		text = slice_trim((struct slice){text.start, text.end - 1});
	if (slice_length(text) >= 2 && text.start[0] == text.end[-1] &&
	    (text.start[0] == '"' || text.start[0] == '\''))
		text = slice_trim((struct slice){text.start + 1, text.end - 1});
	return text;
}

static const char *parse_address(struct slice text, uint64_t *ret)
{
	static const char not_an_address[] = "not a hexadecimal address";
	if (slice_length(text) > 2 && text.start[0] == '0' && (text.start[1] == 'x' || text.start[1] == 'X'))
		text.start += 2;
	else if (slice_length(text) > 1 && (text.end[-1] == 'h' || text.end[-1] == 'H'))
		text.end--;
	uint64_t address = 0;
	for (const char *pos = text.start; pos < text.end; pos++) {
		int digit = hex_digit_value(*pos);
		if (digit < 0 && *pos == '`' && pos > text.start && text.end - pos == LOW_HALF_DIGITS + 1)
			continue;
		if (digit < 0)
			return not_an_address;
		if (address > UINT64_MAX / 16)
			return "the address has more than 64 bits";
		address = address * 16 + (uint64_t)digit;
	}
	*ret = address;
	return slice_length(text) ? NULL : not_an_address;
}

static bool parse_time(struct slice text, int64_t *ret)
{
	bool negative = slice_length(text) && *text.start == '-';
	text.start += negative;
	int64_t time = 0;
	for (const char *pos = text.start; pos < text.end; pos++) {
		if (*pos < '0' || *pos > '9' || __builtin_mul_overflow(time, 10, &time) ||
		    __builtin_add_overflow(time, *pos - '0', &time))
			return false;
	}
	*ret = negative ? -time : time;
	return slice_length(text);
}

const char *ilmap_query_parse(const char *text, size_t length, struct ilmap_query *ret)
{
	*ret = (struct ilmap_query){0};
	struct slice whole = drop_punctuation(slice_trim((struct slice){text, text + length}));
	const char *at = memchr(whole.start, '@', slice_length(whole));
	if (!at)
		return parse_address(whole, &ret->address);
	const char *problem = parse_address(slice_trim((struct slice){whole.start, at}), &ret->address);
	if (problem)
		return problem;
	ret->flags = ILMAP_QUERY_TIME;
	return parse_time(slice_trim((struct slice){at + 1, whole.end}), &ret->time_ns)
		       ? NULL
		       : "the time after @ is not a whole number of nanoseconds";
}
