#include "base/text_decoder.h"

#include <unicode/ustring.h>

#include "base/cursor.h"

enum {
	BYTE_ORDER_MARK = 0xfeff,
	REPLACEMENT_CHARACTER = 0xfffd,
	UTF8_BYTES_PER_UNIT = 3,
	BATCH_UNITS = 1024,
};

static enum text_encoding encoding_of(const struct bytes *start)
{
	uint16_t mark = start->count >= sizeof(mark) ? load_u16(start->items) : 0;
	if (mark == BYTE_ORDER_MARK)
		return ENCODING_UTF16_LE;
	return __builtin_bswap16(mark) == BYTE_ORDER_MARK ? ENCODING_UTF16_BE : ENCODING_UTF8;
}

// Gives how many of the units it used: half of a surrogate pair waits for the other.
static size_t convert_batch(enum text_encoding encoding, const uint8_t *bytes, size_t count, struct bytes *out)
{
	UChar units[BATCH_UNITS], last = 0;
	for (size_t i = 0; i < count; i++) {
		uint16_t unit = load_u16(bytes + i * sizeof(UChar));
		last = units[i] = encoding == ENCODING_UTF16_BE ? __builtin_bswap16(unit) : unit;
	}
	count -= U16_IS_LEAD(last);
	UErrorCode status = U_ZERO_ERROR;
	int32_t size = 0;
	u_strToUTF8WithSub((char *)out->items + out->count, BATCH_UNITS * UTF8_BYTES_PER_UNIT, &size, units,
			   (int32_t)count, REPLACEMENT_CHARACTER, NULL, &status);
	out->count += (size_t)size;
	return count;
}

static bool convert_held(struct text_decoder *decoder, struct bytes *out)
{
	struct bytes *held = &decoder->held;
	size_t done = 0;
	for (size_t used = 1; used && held->count - done >= sizeof(UChar); done += used * sizeof(UChar)) {
		if (!ARRAY_RESERVE(out, BATCH_UNITS * UTF8_BYTES_PER_UNIT))
			return false;
		size_t count = MIN_OF((held->count - done) / sizeof(UChar), (size_t)BATCH_UNITS);
		used = convert_batch(decoder->encoding, held->items + done, count, out);
	}
	held->count -= done;
	memmove(held->items, held->items + done, held->count);
	return true;
}

bool text_decode(struct text_decoder *decoder, const void *bytes, size_t size, struct bytes *out)
{
	if (decoder->encoding == ENCODING_UTF8)
		return ARRAY_APPEND(out, bytes, size);
	struct bytes *held = &decoder->held;
	if (!ARRAY_APPEND(held, bytes, size))
		return false;
	if (decoder->encoding == ENCODING_UNDECIDED && (held->count >= sizeof(UChar) || !size))
		decoder->encoding = encoding_of(held);
	if (decoder->encoding == ENCODING_UNDECIDED)
		return true;
	if (decoder->encoding == ENCODING_UTF8)
		return ARRAY_APPEND(out, held->items, held->count);
	if (size)
		return convert_held(decoder, out);
	// Part of a character is left at the end.
	static const char replacement[] = "\xef\xbf\xbd";
	size_t length = held->count ? strlen(replacement) : 0;
	held->count = 0;
	return ARRAY_APPEND(out, replacement, length);
}

void text_decoder_deinit(struct text_decoder *decoder)
{
	array_deinit(&decoder->held);
}
