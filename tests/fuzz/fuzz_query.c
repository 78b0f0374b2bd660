#include <ilmap/answers.h>

#include "base/text_decoder.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	ilmap_query_parse((const char *)data, size, &(struct ilmap_query){0});

	CLEANUP(text_decoder_deinit) struct text_decoder decoder = {0};
	CLEANUP(array_deinit) struct bytes text = {0};
	if (!text_decode(&decoder, data, size, &text) || !text_decode(&decoder, data, 0, &text) ||
	    !ARRAY_PUSH(&text, '\0'))
		return 0;
	char buffer[ILMAP_ESCAPE_MIN_SIZE];
	for (const char *rest = (const char *)text.items; *rest;)
		rest = ilmap_escape(rest, buffer, sizeof(buffer));
	return 0;
}
