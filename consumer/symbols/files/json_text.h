// Small JSON texts as editors save them: UTF-8 or UTF-16, with or without a byte-order mark.
#pragma once

#include <jansson.h>

#include "base/error.h"

// A number that is not whole, or is negative, becomes -1.
struct ilmap_error *json_text_parse(const void *bytes, size_t size, json_t **ret);
