// Numbered values that are each built once, by the first thread that asks, and then read without a lock.
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"

struct memo {
	_Atomic(const void *) *values;
	size_t count;
	pthread_mutex_t lock;
	struct arena arena;
};

// Runs under the memo's lock, and gives a value that is not NULL.
typedef struct ilmap_error *memo_builder(const void *context, uint32_t index, struct arena *arena,
					 const void **ret);

// False means no memory. A zeroed memo can be passed to memo_deinit too.
bool memo_init(struct memo *memo, size_t count);
void memo_deinit(struct memo *memo);

// `ret` is the address of a pointer, which is set to NULL if the index is out of range.
struct ilmap_error *memo_get(struct memo *memo, uint32_t index, memo_builder *build, const void *context,
			     void *ret);
