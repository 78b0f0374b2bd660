#include "base/hash.h"

const char hash_seed_anchor = 0;
