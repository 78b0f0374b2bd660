// Small JSON texts as editors save them: UTF-8 or UTF-16, with or without a byte-order mark.
#pragma once

#include <jansson.h>

#include "base/error.h"

struct ilmap_error *json_text_parse(const void *bytes, size_t size, json_t **ret);
