#include "consumer/symbols/files/dll_file.h"
#include "tests/fuzz/target.h"

static void read_embedded_pdb(const struct dll *dll)
{
	struct cursor deflated;
	uint32_t size;
	CLEANUP(image_bytes_deinit) struct image_bytes bytes = {0};
	if (pe_embedded_pdb(&dll->pe, &deflated, &size))
		error_destroy(image_bytes_inflate(deflated, size, &bytes));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct dll *dll;
	error_destroy(dll_create("fuzz.dll", (struct image_bytes){.view = view_over(data, size)}, &dll));
	if (!dll)
		return 0;
	read_embedded_pdb(dll);
	for (uint32_t row = 1; row <= metadata_row_count(&dll->metadata, TABLE_METHOD_DEF); row++) {
		const struct method_names *names;
		const struct il_layout *layout;
		const struct il_calls *calls;
		error_destroy(dll_method_names(dll, token_of(TABLE_METHOD_DEF, row), &names));
		error_destroy(dll_method_layout(dll, token_of(TABLE_METHOD_DEF, row), &layout));
		error_destroy(dll_method_calls(dll, token_of(TABLE_METHOD_DEF, row), &calls));
		for (size_t i = 0; layout && calls && i < calls->count; i++)
			if (!il_layout_starts_instruction(layout, calls->items[i].offset))
				abort();
	}
	dll_destroy(dll);
	return 0;
}
