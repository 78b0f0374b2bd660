#include "cli/json.h"

#include <inttypes.h>
#include <string.h>

#include "cli/guard.h"
#include "cli/report.h"

json_t *append(json_t *array, json_t *value)
{
	if (json_array_append_new(array, value) == 0)
		return array;
	json_decref(array);
	return NULL;
}

json_t *with(json_t *object, const char *key, json_t *value)
{
	if (json_object_set_new(object, key, value) == 0)
		return object;
	json_decref(object);
	return NULL;
}

json_t *count_json(uint64_t count)
{
	return json_integer(count > INT64_MAX ? INT64_MAX : (json_int_t)count);
}

json_t *number_json(uint32_t number)
{
	return number == ILMAP_NONE ? json_null() : json_integer(number);
}

json_t *time_json(int64_t time_ns)
{
	return time_ns == ILMAP_NO_TIME ? json_null() : json_integer(time_ns);
}

json_t *hex_json(uint64_t value)
{
	return json_sprintf("0x%" PRIx64, value);
}

// Paths of this machine need not be UTF-8, as JSON must be.
json_t *text_json(const char *text)
{
	if (!text)
		return json_null();
	json_t *string = json_string(text);
	if (string)
		return string;
	size_t size = strlen(text) * strlen("\\xff") + ILMAP_ESCAPE_MIN_SIZE;
	GUARD(free_pointer) char *escaped = malloc(size);
	if (escaped)
		ilmap_escape(text, escaped, size);
	return json_string(escaped);
}

enum exit_status print_json(json_t *json)
{
	GUARD(free_pointer) char *text = json ? json_dumps(json, JSON_COMPACT | JSON_ENSURE_ASCII) : NULL;
	json_decref(json);
	if (!text)
		return fail("out of memory");
	puts(text);
	return STATUS_DONE;
}
