// Reads a recording that lies in files.
#pragma once

#include "consumer/input/ctf/catalog.h"

struct ilmap_error *ctf_read_stored(struct reading *reading, struct ctf_catalog *catalog);
