// A cache, not a table: its size is fixed, and a miss only costs one more copy.
#include "base/text.h"
#include "consumer/tables/join/state.h"

enum {
	CACHED_TEXTS = 1 << 13
};

struct text_cache {
	uint64_t hash; // Seeded, and wide enough to stand for the text.
	const char *text;
};

const char *join_shared_text(struct join *join, struct utf16 text)
{
	if (UNLIKELY(!join->texts) && !(join->texts = alloc_touched(CACHED_TEXTS * sizeof(*join->texts))))
		return NULL;
	uint64_t hash = hash_bytes(text.bytes, text.length * sizeof(uint16_t));
	struct text_cache *cached = &join->texts[hash % CACHED_TEXTS];
	if (cached->hash != hash || !cached->text)
		*cached = (struct text_cache){.hash = hash, .text = text_from_utf16(&join->map->code, text)};
	return cached->text;
}

void join_drop_shared_texts(struct join *join)
{
	free(TAKE(join->texts));
}
