#include "parsers/ctf/metadata.h"

#include <ctype.h>
#include <limits.h>

#include "base/hex.h"
#include "base/text.h"

#define METADATA_MAGIC 0x75d11d57u
#define TEXT_SIGNATURE "/* CTF 1."

enum {
	PACKET_HEADER_SIZE = 37,
	DEFAULT_TICKS_PER_SECOND = 1000000000,
	SUPPORTED_MAJOR = 1,
};

static bool is_plain_text(const uint8_t *head, size_t size)
{
	return size >= strlen(TEXT_SIGNATURE) && !memcmp(head, TEXT_SIGNATURE, strlen(TEXT_SIGNATURE));
}

bool ctf_is_metadata(const uint8_t *head, size_t size)
{
	struct cursor c = cursor_over(head, size);
	uint32_t magic = cursor_u32(&c);
	return magic == METADATA_MAGIC || magic == __builtin_bswap32(METADATA_MAGIC) ||
	       is_plain_text(head, size);
}

// Appends the text of each packet. The padding of the last one may be missing.
static struct ilmap_error *unwrap(struct cursor file, char *text, size_t *length, bool *cut)
{
	const uint8_t *start = file.pos;
	while (cursor_left(&file) && !*cut) {
		size_t offset = (size_t)(file.pos - start);
		struct cursor header = cursor_split(&file, PACKET_HEADER_SIZE);
		uint32_t magic = cursor_u32(&header);
		cursor_take(&header, CTF_UUID_SIZE + sizeof(uint32_t)); // With the checksum.
		size_t content_size = cursor_u32(&header) / CHAR_BIT, size = cursor_u32(&header) / CHAR_BIT;
		cursor_take(&header, 3); // Compression, encryption and checksum schemes.
		uint8_t major = cursor_u8(&header);
		if ((*cut = header.overrun))
			break;
		if (magic == __builtin_bswap32(METADATA_MAGIC))
			return error_new(ERROR_UNSUPPORTED, "big-endian LTTng traces are not supported");
		if (magic != METADATA_MAGIC || content_size < PACKET_HEADER_SIZE || content_size > size)
			return error_new(ERROR_FORMAT, "byte %zu: the CTF metadata is damaged", offset);
		if (major != SUPPORTED_MAJOR)
			return error_new(ERROR_UNSUPPORTED, "CTF %u is not supported: record with CTF 1.8",
					 major);

		size_t wanted = content_size - PACKET_HEADER_SIZE, present = MIN_OF(wanted, cursor_left(&file));
		memcpy(text + *length, file.pos, present);
		*length += present;
		*cut = present < wanted;
		cursor_take(&file, MIN_OF(size - PACKET_HEADER_SIZE, cursor_left(&file)));
	}
	return NULL;
}

// Finds `key = ` in a top-level block, as LTTng lays them out, and gives the value, or "".
static const char *value_of(const char *text, const char *block, const char *key)
{
	const char *start = strstr(text, block), *end = start ? strstr(start, "\n};") : NULL;
	for (const char *at = start; end && (at = memmem(at + 1, (size_t)(end - at - 1), key, strlen(key)));) {
		if (isspace((uint8_t)at[-1]) && text_starts_with(at + strlen(key), " = "))
			return at + strlen(key) + strlen(" = ");
	}
	return "";
}

static const char *environment(const char *text, const char *key)
{
	return value_of(text, "\nenv {", key);
}

// The length of a value with its quotes.
static int value_length(const char *value)
{
	return (int)strcspn(value, ";\r\n");
}

static bool parse_uuid(const char *value, uint8_t *ret)
{
	if (*value++ != '"')
		return false;
	for (size_t i = 0; i < CTF_UUID_SIZE; i++, value += 2) {
		value += *value == '-';
		if (hex_digit_value(value[0]) < 0 || hex_digit_value(value[1]) < 0)
			return false;
		ret[i] = (uint8_t)(hex_digit_value(value[0]) * 16 + hex_digit_value(value[1]));
	}
	return true;
}

// Every declaration ends in "};" at the start of a line, so this notices a cut between two packets.
static bool ends_whole(const char *text, size_t length)
{
	while (length && isspace((uint8_t)text[length - 1]))
		length--;
	return length > strlen("\n};") && text_starts_with(text + length - strlen("\n};"), "\n};");
}

static uint8_t long_size(const char *text)
{
	const char *alias = strstr(text, ":= unsigned long;");
	while (alias && alias > text && *alias != '{')
		alias--;
	return alias && text_starts_with(alias, "{ size = 32;") ? sizeof(uint32_t) : sizeof(uint64_t);
}

// LTTng names no architecture, but only on x86 are integers unaligned and is `char` signed.
static const char *architecture(const char *text, uint8_t pointer_size)
{
	if (!strstr(text, "size = 64; align = 8; signed = false; } := uint64_t;") ||
	    !strstr(text, "size = 8; align = 8; signed = 1; encoding = none; base = 10; } ___data__["))
		return NULL;
	return pointer_size == sizeof(uint32_t) ? "x86" : "x64";
}

static struct ilmap_error *describe_user_trace(struct arena *arena, struct ctf_metadata *metadata)
{
	const char *text = metadata->text;
	if (!parse_uuid(value_of(text, "\ntrace {", "uuid"), metadata->uuid))
		return error_new(ERROR_FORMAT, "the CTF metadata is damaged: it has no trace UUID");
	metadata->layout = (struct ctf_layout){
		.has_instance = strstr(text, " stream_instance_id;"),
		.has_sequence = strstr(text, " packet_seq_num;"),
		.long_size = long_size(text),
	};
	metadata->arch = architecture(text, metadata->layout.long_size);
	uint64_t frequency = strtoull(value_of(text, "\nclock {", "freq"), NULL, 0);
	metadata->ticks_per_second = frequency ? frequency : DEFAULT_TICKS_PER_SECOND;
	metadata->clock_offset = strtoll(value_of(text, "\nclock {", "offset"), NULL, 0);

	const char *name = environment(text, "trace_name"), *host = environment(text, "hostname");
	const char *created = environment(text, "trace_creation_datetime");
	if (!*created)
		return NULL;
	metadata->session = arena_printf(arena, "session %.*s of %.*s, created %.*s", value_length(name), name,
					 value_length(host), host, value_length(created), created);
	return metadata->session ? NULL : error_no_memory();
}

struct ilmap_error *ctf_metadata_parse(struct cursor file, struct arena *arena, struct ctf_metadata *ret)
{
	size_t size = cursor_left(&file), length = 0;
	char *text = arena_alloc(arena, size + 1, 1);
	if (!text)
		return error_no_memory();
	bool cut = false;
	if (is_plain_text(file.pos, size))
		memcpy(text, file.pos, length = size);
	else
		TRY(unwrap(file, text, &length, &cut));
	text[length] = 0;
	*ret = (struct ctf_metadata){.text = text, .length = length, .domain = CTF_DOMAIN_FOREIGN};

	const char *domain = environment(text, "domain");
	if (text_starts_with(domain, "\"kernel\"")) {
		ret->domain = CTF_DOMAIN_KERNEL;
	} else if (cut || !ends_whole(text, length)) {
		return error_new(
			ERROR_FORMAT,
			"the CTF metadata is cut short after %zu bytes, and no event can be read without it",
			size);
	} else if (strlen(text) != length) {
		return error_new(ERROR_FORMAT, "the CTF metadata is damaged: its text holds a zero byte");
	} else if (text_starts_with(domain, "\"ust\"")) {
		ret->domain = CTF_DOMAIN_USER;
		return describe_user_trace(arena, ret);
	}
	// The UUID of a trace that is passed over only serves to pass over its streams too.
	parse_uuid(value_of(text, "\ntrace {", "uuid"), ret->uuid);
	return NULL;
}
