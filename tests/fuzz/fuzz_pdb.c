#include "consumer/symbols/files/pdb_file.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct ilmap_source_map map = {.from = "/src", .to = "C:\\work"};
	CLEANUP(pdb_file_destroyp) struct pdb_file *file = NULL;
	error_destroy(pdb_file_create((struct image_bytes){.view = view_over(data, size)},
				      (struct source_maps){.items = &map, .count = 1}, &file));
	uint32_t rows = file ? metadata_row_count(&file->pdb.metadata, TABLE_METHOD_DEBUG_INFORMATION) : 0;
	for (uint32_t row = 1; row <= rows; row++) {
		struct method_lines method = {0};
		struct ilmap_line line;
		error_destroy(pdb_file_method(file, token_of(TABLE_METHOD_DEF, row), &method));
		if ((method_lines_find(&method, row, &line) == ILMAP_HAS_LINE) != (line.file != NULL))
			abort();
		pdb_kickoff_method(&file->pdb, token_of(TABLE_METHOD_DEF, row));
	}
	return 0;
}
