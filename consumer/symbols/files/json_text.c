// json_loadb would do, but it drops characters, and may then abort, when an allocation fails.
#include "consumer/symbols/files/json_text.h"

#include <inttypes.h>

#include "base/cursor.h"
#include "base/text_decoder.h"
#include "parsers/json/scanner.h"

enum {
	MAX_DEPTH = 64
};

static struct ilmap_error *decode_all(void *context, struct bytes *window, bool *ended)
{
	const struct cursor *text = context;
	CLEANUP(text_decoder_deinit) struct text_decoder decoder = {0};
	*ended = true;
	bool done = text_decode(&decoder, text->pos, cursor_left(text), window) &&
		    text_decode(&decoder, "", 0, window);
	return done ? NULL : error_no_memory();
}

static json_t *read_value(struct scanner *s, int depth);

static json_t *read_container(struct scanner *s, json_t *container, int depth)
{
	CLEANUP(array_deinit) struct bytes key = {0};
	bool is_array = json_is_array(container);
	if (!container)
		return NULL;
	scan_enter(s);
	if (depth == MAX_DEPTH)
		scan_fail(s, error_new(ERROR_LIMIT, "the JSON is nested too deeply"));
	for (; is_array ? scan_item(s) : scan_any_member(s, &key); key.count = 0)
		if (!ARRAY_PUSH(&key, '\0') ||
		    (is_array ? json_array_append_new(container, read_value(s, depth + 1))
			      : json_object_set_new(container, (char *)key.items, read_value(s, depth + 1))))
			scan_fail(s, error_no_memory());
	return container;
}

// NULL after a failure, or for lack of memory.
static json_t *read_value(struct scanner *s, int depth)
{
	enum scan_kind kind = scan_peek(s);
	if (kind == SCAN_OBJECT || kind == SCAN_ARRAY)
		return read_container(s, kind == SCAN_ARRAY ? json_array() : json_object(), depth);
	if (kind == SCAN_STRING) {
		struct scan_text text = scan_string(s);
		return json_stringn(text.bytes, text.length);
	}
	if (kind == SCAN_NUMBER) {
		bool negative;
		uint64_t magnitude;
		bool fits = scan_integer(s, &negative, &magnitude) && !negative && magnitude <= INT64_MAX;
		return json_integer(fits ? (json_int_t)magnitude : -1);
	}
	scan_skip(s);
	return kind == SCAN_NULL ? json_null() : json_boolean(kind == SCAN_TRUE);
}

struct ilmap_error *json_text_parse(const void *bytes, size_t size, json_t **ret)
{
	struct cursor text = cursor_over(bytes, size);
	CLEANUP(scanner_deinit) struct scanner s = {.more = decode_all, .context = &text};
	scan_start(&s);
	json_auto_t *root = read_value(&s, 0);
	if (!root)
		scan_fail(&s, error_no_memory());
	if (scan_peek(&s) != SCAN_END)
		scan_fail(&s,
			  error_new(ERROR_FORMAT, "byte %" PRIu64 ": more follows the JSON", scan_offset(&s)));
	if (!s.err)
		*ret = TAKE(root);
	return TAKE(s.err);
}
