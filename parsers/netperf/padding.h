// .NET Core 2.0.0, which writes version 1, logs the whole buffer in which it built a payload. The stale bytes
// at the end would pass for the fields that later versions of an event append.
#pragma once

#include "parsers/records.h"

// Cuts an event's size down to what its version has.
void netperf_trim_padding(struct record *record, uint32_t event_version);
