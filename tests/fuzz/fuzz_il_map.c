#include "consumer/symbols/files/il_map.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct ilmap_module module = {.path = "/app/orders.dll"};
	struct il_map *map = NULL;
	error_destroy(il_map_parse(data, size, &map));
	for (uint32_t token = 0x06000001; token < 0x06000020; token++) {
		const struct il_rewrite *rewrite = il_map_find(map, &module, token, 0, ILMAP_NONE);
		if (rewrite && il_rewrite_old_offset(rewrite, rewrite->moves[0].new_offset) == ILMAP_NONE)
			abort();
	}
	il_map_destroy(map);
	return 0;
}
