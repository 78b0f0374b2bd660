// The nettrace container of EventPipe.
#pragma once

#include "parsers/blocks.h"

extern const struct block_format nettrace_format;

bool nettrace_recognise(const uint8_t *head, size_t size);
