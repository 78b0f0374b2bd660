#include "consumer/symbols/json_text.h"

#include <errno.h>

#include "base/text.h"
#include "base/text_decoder.h"

struct ilmap_error *json_text_parse(const void *bytes, size_t size, json_t **ret)
{
	CLEANUP(text_decoder_deinit) struct text_decoder decoder = {0};
	CLEANUP(array_deinit) struct bytes utf8 = {0};
	if ((size && !text_decode(&decoder, bytes, size, &utf8)) || !text_decode(&decoder, "", 0, &utf8) ||
	    !ARRAY_PUSH(&utf8, '\0'))
		return error_no_memory();
	const char *text = (const char *)utf8.items;
	size_t mark = text_starts_with(text, UTF8_BYTE_ORDER_MARK) ? strlen(UTF8_BYTE_ORDER_MARK) : 0;
	json_error_t problem;
	errno = 0; // jansson reports most failed allocations as errors of syntax.
	if ((*ret = json_loadb(text + mark, utf8.count - mark - 1, JSON_REJECT_DUPLICATES, &problem)))
		return NULL;
	return errno == ENOMEM ? error_no_memory()
			       : error_new(ERROR_FORMAT, "line %d: %s", problem.line, problem.text);
}
