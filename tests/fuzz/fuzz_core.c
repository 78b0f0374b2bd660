#include "parsers/core/code_header.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(core_deinit) struct core core = {0};
	CLEANUP(error_destroyp) struct ilmap_error *err = core_parse(view_over(data, size), &core);
	if (err)
		return 0;
	ARRAY_FOREACH (segment, &core.segments) {
		struct code_header header;
		if (code_header_read(&core, segment->start + sizeof(uint64_t), &header))
			code_header_function_offset(&header, header.function_count - 1);
		struct cursor across = core_read(&core, segment->end - 1, 2);
		if (!across.overrun && (across.pos < data || across.end > data + size))
			abort();
		const struct core_mapping *mapping = core_mapping_at(&core, segment->start);
		if (mapping && strlen(mapping->path) >= size)
			abort();
	}
	return 0;
}
