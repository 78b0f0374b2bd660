// Any input, from its wrappers to its dump.
#include "tests/fuzz/tables.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct ilmap_open_options options = {
		.size = sizeof(options), .threads = 1, .worker_path = "/nonexistent"};
	CLEANUP(ilmap_closep) struct ilmap *map = NULL;
	CLEANUP(error_destroyp) struct ilmap_error *err = ilmap_open_memory(data, size, &options, &map);
	if (!err)
		exercise_tables(map);
	return 0;
}
