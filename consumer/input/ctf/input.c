// LTTng recordings. Every file is a part; reading begins once all are known.
#include "consumer/input/ctf/live.h"
#include "consumer/input/ctf/stored.h"

static bool recognise(const uint8_t *head, size_t size)
{
	return ctf_is_metadata(head, size) || ctf_is_stream(head, size);
}

static struct ilmap_error *read_part(UNUSED struct reading *reading, void **state, struct source *part)
{
	if (!*state) {
		struct ctf_catalog *catalog = malloc(sizeof(*catalog));
		if (!catalog)
			return error_no_memory();
		*catalog = (struct ctf_catalog){.open_fd = -1};
		*state = catalog;
	}
	return ctf_catalog_add(*state, part);
}

static struct ilmap_error *finish(struct reading *reading, void *state)
{
	return ctf_read_stored(reading, state ?: &(struct ctf_catalog){.open_fd = -1});
}

static void destroy(void *state)
{
	ctf_catalog_deinit(state);
	free(state);
}

const struct input_format ctf_input = {
	.name = "ctf",
	.recognise = recognise,
	.has_parts = true,
	.read_part = read_part,
	.finish = finish,
	.destroy = destroy,
	.empty_folder = "ust",
	.part_pattern = "*ust/[up]id/*_*[0-9]",
	.url_prefixes = (const char *const[]){"net://", "net4://", NULL},
	.read_url = ctf_read_live,
};
