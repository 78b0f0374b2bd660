#include "consumer/input/source.h"

#include <string.h>

static struct ilmap_error *fill_fully(struct source *source, uint8_t *buffer, size_t size, size_t *done)
{
	while (*done < size && !source->ended) {
		size_t count = 0;
		TRY(source->fill(source, buffer + *done, size - *done, &count));
		*done += count;
		source->ended = count == 0;
	}
	return NULL;
}

struct ilmap_error *source_read_head(struct source *source)
{
	source->head_size = source->head_used = 0;
	source->ended = false;
	return fill_fully(source, source->head, sizeof(source->head), &source->head_size);
}

struct ilmap_error *source_read(struct source *source, void *buffer, size_t size, size_t *ret)
{
	*ret = MIN_OF(size, source->head_size - source->head_used);
	if (*ret)
		memcpy(buffer, source->head + source->head_used, *ret);
	source->head_used += *ret;
	return fill_fully(source, buffer, size, ret);
}
