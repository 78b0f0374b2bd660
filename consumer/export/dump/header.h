// The parts of a dump around its code versions.
#pragma once

#include <ilmap/tables.h>

#include "base/writer.h"

#define DUMP_SCHEMA "ilmap/1"

// From the opening brace to the last module.
void dump_write_head(struct writer *w, const struct ilmap *map, bool filtered);
// From the losses to the closing brace.
void dump_write_tail(struct writer *w, const struct ilmap *map);
