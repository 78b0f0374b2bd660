// The table of input formats.
#pragma once

#include "consumer/input/format.h"

// Each gives NULL if no format fits.
const struct input_format *format_of_bytes(const uint8_t *head, size_t size);
const struct input_format *format_of_url(const char *url);
const struct input_format *format_of_damaged_part(const char *path);
const struct input_format *format_of_empty_folder(const char *path);

// For bytes that no format recognises: what they are instead, as far as that is of help.
struct ilmap_error *not_a_trace(const uint8_t *head, size_t size);
