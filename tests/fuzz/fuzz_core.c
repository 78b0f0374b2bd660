#include "parsers/core/code_header.h"
#include "parsers/core/fault.h"
#include "parsers/core/method_desc.h"
#include "tests/fuzz/target.h"

static void read_method(const struct core *core, uint64_t start)
{
	struct code_header header;
	if (!code_header_read(core, start, &header))
		return;
	code_header_function_offset(&header, header.function_count - 1);
	code_header_size(core, start, &header);
	for (unsigned layout = 0; layout < METHOD_DESC_LAYOUTS; layout++)
		method_desc_read(core, layout, header.method_id, &(struct method_identity){0});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(core_deinit) struct core core = {0};
	CLEANUP(error_destroyp) struct ilmap_error *err = core_parse(view_over(data, size), &core);
	if (err)
		return 0;
	ARRAY_FOREACH (segment, &core.segments) {
		read_method(&core, segment->start + sizeof(uint64_t));
		fault_read(view_read(segment->bytes, 0, segment->bytes.size), &(struct fault){0});
		struct cursor across = core_read(&core, segment->end - 1, 2);
		if (!across.overrun && (across.pos < data || across.end > data + size))
			abort();
		const struct core_mapping *mapping = core_mapping_at(&core, segment->start);
		if (mapping && strlen(mapping->path) >= size)
			abort();
	}
	return 0;
}
