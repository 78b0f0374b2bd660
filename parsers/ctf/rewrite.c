#include "parsers/ctf/rewrite.h"

#include <ctype.h>

enum {
	LENGTH_BITS = 32,
	TAIL_BITS = 3, // The low bits of a length count the bytes after the last whole word.
};

#define INTEGER(size, align) "integer { size = " size "; align = " align "; signed = 0; } "

// In these, each # stands for a number.
static const char packed_fields[] =
	"integer { size = 32; align = #; signed = 0; encoding = none; base = 10; } _length;\n"
	"\t\tinteger { size = 32; align = #; signed = 0; encoding = none; base = 10; } ____data___length;\n"
	"\t\tinteger { size = 8; align = 8; signed = #; encoding = none; base = 10; } "
	"___data__[ ____data___length ];";
static const char process_name[] =
	"integer { size = 8; align = 8; signed = #; encoding = UTF8; base = 10; } _procname[17];";

// Gives the end of the match, or NULL.
static const char *match(const char *text, const char *pattern)
{
	for (; *pattern; pattern++) {
		if (*pattern == '#' ? !isdigit((uint8_t)*text) : *pattern != *text)
			return NULL;
		text += *pattern == '#' ? strspn(text, "0123456789") : 1;
	}
	return text;
}

static void write_packed_fields(const char *original, int word_count_bits, struct writer *out)
{
	// `_length` stays, and leaves the position aligned for the bit fields.
	write_bytes(out, original, strcspn(original, "\n"));
	write_format(out, INTEGER("%d", "8") "_tail_size;", TAIL_BITS);
	write_format(out, INTEGER("%d", "1") "_word_count;", word_count_bits);
	write_format(out, INTEGER("%d", "1") "_excess;", LENGTH_BITS - TAIL_BITS - word_count_bits);
	write_text(out, INTEGER("64", "8") "_words[_word_count];" INTEGER("8", "8") "___data__[_tail_size];");
}

// For some versions of LTTng, libbabeltrace2 decodes each stream's last packet in advance to mend its end time,
// which nothing here uses, and refuses the whole trace if that packet is cut.
static void hide_tracer(char *text, size_t length)
{
	static const char key[] = "\ttracer_name = ";
	char *found = memmem(text, length, key, strlen(key));
	if (found)
		found[1] = 'x';
}

void ctf_rewrite_metadata(const char *text, uint64_t largest_packet, struct writer *out)
{
	int word_count_bits = 64 - __builtin_clzll(largest_packet >> TAIL_BITS | 1);
	word_count_bits = MIN_OF(word_count_bits, LENGTH_BITS - TAIL_BITS - 1);
	for (const char *at, *end; (at = strstr(text, "integer {")); text = end) {
		write_bytes(out, text, (size_t)(at - text));
		if ((end = match(at, packed_fields))) {
			write_packed_fields(at, word_count_bits, out);
		} else if ((end = match(at, process_name))) {
			write_text(out, INTEGER("64", "8") "_name_0;" INTEGER("64", "8") "_name_8;");
			write_text(out, INTEGER("8", "8") "_name_16;");
		} else {
			end = at + strlen("integer {");
			write_bytes(out, at, (size_t)(end - at));
		}
	}
	write_text(out, text);
	if (out->bytes.count)
		hide_tracer((char *)out->bytes.items, out->bytes.count);
}
