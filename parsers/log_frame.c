#include "parsers/log_frame.h"

#include <ctype.h>
#include <unicode/utf16.h>
#include <unicode/utf8.h>

#include "base/hex.h"

enum {
	MAX_HEX_DIGITS = 8,
	JSON_UNIT_DIGITS = 4,
	MAX_BACKSLASHES = 8,
	MAX_ADDED_SIZE = LOG_FRAME_REACH_ON / 2,
};

static bool take_text(struct cursor *c, const char *text)
{
	size_t length = strlen(text);
	return cursor_left(c) >= length && memcmp(c->pos, text, length) == 0 && cursor_take(c, length);
}

// Gives how many digits there were.
static unsigned take_hex(struct cursor *c, unsigned max_digits, uint32_t *ret)
{
	unsigned count = 0;
	for (*ret = 0; count < max_digits && cursor_left(c) && hex_digit_value((char)*c->pos) >= 0; count++)
		*ret = *ret << 4 | (uint32_t)hex_digit_value((char)*c->pos++);
	return count;
}

static unsigned take_backslashes(struct cursor *c)
{
	unsigned count = 0;
	while (count < MAX_BACKSLASHES && take_text(c, "\\"))
		count++;
	return count;
}

// "\u00e9". Moves on only if it is there.
static bool take_json_unit(struct cursor *c, uint32_t *ret)
{
	struct cursor rest = *c;
	if (!take_backslashes(&rest) || !take_text(&rest, "u") ||
	    take_hex(&rest, JSON_UNIT_DIGITS, ret) != JSON_UNIT_DIGITS)
		return false;
	*c = rest;
	return true;
}

static uint8_t take_byte_or_entity(struct cursor *c)
{
	if (*c->pos != '&')
		return *c->pos++;
	return take_text(c, "&lt;")    ? '<'
	       : take_text(c, "&gt;")  ? '>'
	       : take_text(c, "&amp;") ? '&'
				       : *c->pos++;
}

size_t log_unescape(struct cursor text, uint8_t *out)
{
	size_t size = 0;
	for (uint32_t unit, trail; cursor_left(&text);) {
		if (*text.pos != '\\') {
			out[size++] = take_byte_or_entity(&text);
		} else if (take_json_unit(&text, &unit)) {
			struct cursor rest = text;
			if (U16_IS_LEAD(unit) && take_json_unit(&rest, &trail) && U16_IS_TRAIL(trail)) {
				unit = (uint32_t)U16_GET_SUPPLEMENTARY(unit, trail);
				text = rest;
			}
			U8_APPEND_UNSAFE(out, size, unit);
		} else {
			take_backslashes(&text);
		}
	}
	return size;
}

// System.Text.Json escapes the plus sign.
static bool parse_numbers(struct cursor *c, struct log_frame *ret)
{
	uint32_t unit;
	return take_text(c, LOG_FRAME_MARKER) && take_hex(c, MAX_HEX_DIGITS, &ret->token) &&
	       (take_text(c, "+") || (take_json_unit(c, &unit) && unit == '+')) && take_text(c, "0x") &&
	       take_hex(c, MAX_HEX_DIGITS, &ret->il_offset) &&
	       !(cursor_left(c) && *c->pos <= SCHAR_MAX && isalnum(*c->pos));
}

static bool parse_module(struct cursor text, const uint8_t *marker, struct log_frame *ret)
{
	const size_t lead = strlen(LOG_FRAME_BEFORE_PLACE),
		     reach = MIN_OF((size_t)(marker - text.pos), LOG_FRAME_REACH_BACK);
	for (size_t length = 1; length + lead <= reach; length++) {
		const uint8_t *name = marker - length;
		if (*name < ' ' || *name == ':' || *name == '/')
			return false;
		if (memcmp(name - lead, LOG_FRAME_BEFORE_PLACE, lead) != 0)
			continue;
		uint8_t plain[LOG_FRAME_REACH_BACK];
		size_t size = log_unescape(cursor_over(name, length), plain);
		if (!size || size >= sizeof(ret->module))
			return false;
		memcpy(ret->module, plain, size);
		ret->module[size] = '\0';
		ret->before = cursor_over(text.pos, (size_t)(name - lead - text.pos));
		ret->place = name;
		return true;
	}
	return false;
}

static bool follows_quote(struct cursor before)
{
	while (before.end > before.pos && before.end[-1] != '"' && before.end[-1] != '\n')
		before.end--;
	return before.end == before.pos || before.end[-1] == '"';
}

// In JSON a frame ends at an escaped line break or a closing quote, whose backslashes show how deep it is.
static void find_escaping(struct cursor after, struct log_frame *ret)
{
	ret->in_xml = take_text(&after, "</") || take_text(&after, "&#");
	unsigned count = take_backslashes(&after);
	ret->backslashes = 2 * (take_text(&after, "\"") && follows_quote(ret->before) ? count + 1 : count);
}

// " in Cart.cs:line 31", before the next frame or the end of the text's line.
static bool is_followed_by_line(struct cursor after)
{
	if (!take_text(&after, LOG_FRAME_BEFORE_PLACE))
		return false;
	after = cursor_over(after.pos, MIN_OF(cursor_left(&after), (size_t)MAX_ADDED_SIZE));
	for (; cursor_left(&after) && *after.pos >= ' ' && !take_text(&after, LOG_FRAME_MARKER); after.pos++)
		if (take_text(&after, ":line "))
			return true;
	return false;
}

bool log_frame_parse(struct cursor text, const uint8_t *marker, struct log_frame *ret)
{
	struct cursor c = cursor_at(text, (size_t)(marker - text.pos));
	if (!parse_numbers(&c, ret) || !parse_module(text, marker, ret))
		return false;
	ret->place_end = c.pos;
	ret->has_line = is_followed_by_line(c);
	find_escaping(c, ret);
	return true;
}

void log_frame_write_escaped(const struct log_frame *frame, const char *text, struct writer *out)
{
	while (*text) {
		size_t plain = strcspn(text, "\\\"&<");
		write_bytes(out, text, plain);
		text += plain;
		if (frame->in_xml && (*text == '&' || *text == '<')) {
			write_text(out, *text++ == '&' ? "&amp;" : "&lt;");
		} else if (*text) {
			for (unsigned i = 1; i < frame->backslashes && (*text == '\\' || *text == '"'); i++)
				write_text(out, "\\");
			write_bytes(out, text++, 1);
		}
	}
}
