// The first two bytes are the size to expand to.
#include "base/cursor.h"
#include "parsers/etl/xpress.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor c = cursor_over(data, size);
	size_t whole_size = cursor_u16(&c), half_size = whole_size / 2;
	// Exact sizes, so that a byte too many is seen.
	CLEANUP(freep) uint8_t *whole = malloc(whole_size);
	if (!half_size || !whole || xpress_expand(c.pos, cursor_left(&c), whole, whole_size) == XPRESS_BAD)
		return 0;
	CLEANUP(freep) uint8_t *half = malloc(half_size);
	if (half && (xpress_expand(c.pos, cursor_left(&c), half, half_size) == XPRESS_BAD ||
		     memcmp(half, whole, half_size) != 0))
		abort();
	return 0;
}
