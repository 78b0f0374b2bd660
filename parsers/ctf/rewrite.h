// The metadata that a worker gets.
//
// libbabeltrace2 makes an object of every element of an array, which for the runtime's packed events is every
// byte. Declaring the same bytes as 64-bit words makes it three times as fast.
#pragma once

#include "base/writer.h"

// Writes the TSDL `text` with its byte arrays declared anew, and no tracer name. What it does not recognise
// stays as it is.
// The new length fields are only as wide as `largest_packet` bytes need, which bounds what a bad one can cost.
void ctf_rewrite_metadata(const char *text, uint64_t largest_packet, struct writer *out);
