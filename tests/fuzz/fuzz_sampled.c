#include "consumer/profile/names.h"
#include "parsers/clr/sampled.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor payload = cursor_over(data, size);
	unsigned pointer_size = size % 2 ? sizeof(uint32_t) : sizeof(uint64_t);
	thread_sample_is_external(payload);
	allocation_tick_decode(payload, pointer_size);
	allocation_sampled_decode(payload, pointer_size);
	exception_type_decode(payload);
	contention_duration_decode(payload);

	CLEANUP(arena_deinit) struct arena arena = {0};
	const char *type = cursor_string(&payload);
	source_name(&arena, type, cursor_string(&payload));
	return 0;
}
