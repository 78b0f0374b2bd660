// The first byte chooses the machine and the kind of method; every later one is code and may also be a mark.
#include "parsers/prolog/frames.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct frame_mark marks[256];
	if (!size)
		return 0;
	struct method_code method = {
		.bytes = cursor_over(data + 1, size - 1),
		.marks = marks,
		.is_replacement = data[0] & 2,
		.replaced_depth = data[0] & 0xf0,
	};
	for (uint32_t i = 1; i < size && method.mark_count < COUNT_OF(marks); i++)
		marks[method.mark_count++] = (struct frame_mark){.offset = i, .is_epilog = data[i - 1] & 1};
	CLEANUP(array_deinit) struct frame_rules rules = {0};
	if (!frame_rules_read(data[0] & 1 ? &machine_arm64 : &machine_x64, &method, &rules))
		return 0;
	for (size_t i = 0; i < rules.count; i++) {
		if (i ? rules.items[i].offset <= rules.items[i - 1].offset : rules.items[i].offset != 0)
			abort();
	}
	return 0;
}
