// The netperf container of .NET Core 2.0 to 2.2, the forerunner of nettrace (NetPerfFormat.md).
#pragma once

#include "parsers/blocks.h"

extern const struct block_format netperf_format;

bool netperf_recognise(const uint8_t *head, size_t size);
