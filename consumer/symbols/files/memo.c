#include "consumer/symbols/files/memo.h"

#include <string.h>

bool memo_init(struct memo *memo, size_t count)
{
	*memo = (struct memo){.count = count, .lock = PTHREAD_MUTEX_INITIALIZER};
	memo->values = calloc(MAX_OF(count, 1), sizeof(*memo->values));
	return memo->values;
}

void memo_deinit(struct memo *memo)
{
	free(memo->values);
	arena_deinit(&memo->arena);
}

struct ilmap_error *memo_get(struct memo *memo, uint32_t index, memo_builder *build, const void *context,
			     void *ret)
{
	struct ilmap_error *err = NULL;
	const void *value = NULL;
	if (index < memo->count && !(value = memo->values[index])) {
		pthread_mutex_lock(&memo->lock);
		if (!(value = memo->values[index]) && !(err = build(context, index, &memo->arena, &value)))
			memo->values[index] = value;
		pthread_mutex_unlock(&memo->lock);
	}
	memcpy(ret, &value, sizeof(value));
	return err;
}
