// Names as other tools show them. Those tools print what they read, so control characters become escapes.
#pragma once

#include <ilmap/resolve.h>

#include "base/writer.h"

void write_symbol_text(struct writer *out, const char *text);
// "Shop.Cart.Total [tier1]". NULL is code that the trace does not tell of.
void write_symbol_name(struct writer *out, const struct ilmap_version *version);
// "Shop.Cart.Total"
void write_inlined_name(struct writer *out, const struct ilmap_frame *frame);
