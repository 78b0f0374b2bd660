// Builds the JSON that the command writes itself. jansson passes NULL on, so running out of memory anywhere
// leaves no tree at all.
#pragma once

#include <jansson.h>

#include "cli/command.h"

// Both take the reference to the value, and on failure drop the container too.
json_t *append(json_t *array, json_t *value);
json_t *with(json_t *object, const char *key, json_t *value);

// Each gives null for what is unknown: ILMAP_NONE, ILMAP_NO_TIME or NULL.
json_t *number_json(uint32_t number);
json_t *time_json(int64_t time_ns);
json_t *text_json(const char *text);

json_t *count_json(uint64_t count);
json_t *hex_json(uint64_t value);

// Prints the tree on one line, and drops the reference.
enum exit_status print_json(json_t *json);
