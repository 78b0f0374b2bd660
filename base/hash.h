// uthash, set up for a library that reads untrusted input: running out of memory is an error, and keys cannot
// be chosen to collide. Include this file, never <uthash.h>.
#pragma once

#include <stdint.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

// Only its address matters, which the loader randomises: a seed that needs no state.
extern const char hash_seed_anchor;

static inline uint64_t hash_bytes(const void *bytes, size_t size)
{
	return XXH3_64bits_withSeed(bytes, size, (uintptr_t)&hash_seed_anchor);
}

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)hash_bytes(key, size))
#include <uthash.h>

// After any HASH_ADD*: false if there was no memory to add the item.
#define HASH_ADDED(item) ((item)->hh.tbl != NULL)

// For items with a `key` member that has no padding, and a handle called `hh`.
#define HASH_GET(table, wanted)                                                                                \
	({                                                                                                     \
		__typeof__(&*(table)) found_;                                                                  \
		const __typeof__(found_->key) key_ = (wanted);                                                 \
		HASH_FIND(hh, table, &key_, sizeof(key_), found_);                                             \
		found_;                                                                                        \
	})

// Like HASH_GET, but adds a zeroed item from calloc when there is none. NULL means no memory.
#define HASH_GET_OR_ADD(table, wanted)                                                                         \
	({                                                                                                     \
		__typeof__(table) item_ = HASH_GET(table, wanted);                                             \
		if (!item_ && (item_ = calloc(1, sizeof(*item_)))) {                                           \
			item_->key = (wanted);                                                                 \
			HASH_ADD(hh, table, key, sizeof(item_->key), item_);                                   \
			if (!HASH_ADDED(item_)) {                                                              \
				free(item_);                                                                   \
				item_ = NULL;                                                                  \
			}                                                                                      \
		}                                                                                              \
		item_;                                                                                         \
	})

// Empties a table, and passes each item to `destroy`.
#define HASH_DESTROY(table, destroy)                                                                           \
	do {                                                                                                   \
		__typeof__(table) next_ = (table);                                                             \
		HASH_CLEAR(hh, table);                                                                         \
		while (next_) {                                                                                \
			__typeof__(table) doomed_ = next_;                                                     \
			next_ = next_->hh.next;                                                                \
			destroy(doomed_);                                                                      \
		}                                                                                              \
	} while (0)

// Takes out each item for which `condition` holds, and passes it to `destroy`.
#define HASH_REMOVE_IF(table, item, condition, destroy)                                                        \
	do {                                                                                                   \
		for (__typeof__(table) item = (table), next_; item; item = next_) {                            \
			next_ = item->hh.next;                                                                 \
			if (condition) {                                                                       \
				HASH_DEL(table, item);                                                         \
				destroy(item);                                                                 \
			}                                                                                      \
		}                                                                                              \
	} while (0)
