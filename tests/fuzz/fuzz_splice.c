// Treats each block as both live and part of a rundown, in a file that starts late.
#include "parsers/nettrace/splice.h"
#include "tests/fuzz/target.h"

static struct ilmap_error *splice_all(struct piece piece)
{
	struct cursor c = cursor_over(piece.bytes, piece.size);
	TRY(nettrace_read_header(&c, &(struct trace_facts){0}));
	size_t position = (size_t)(c.pos - piece.bytes);
	struct cursor header = cursor_over(piece.bytes, position);
	CLEANUP(history_deinit) struct history history = {0};
	CLEANUP(splice_deinit) struct splice splice = {0};
	TRY(splice_init(&splice, header, 0, NULL));
	for (size_t count = 0;; count++) {
		struct block block;
		TRY(nettrace_next_block(piece, &position, &block));
		if (block.kind == BLOCK_NONE)
			return splice_finish(&splice);
		if (count % 2 && history_may_cut_before(&history, &block)) {
			splice_deinit(&splice);
			TRY(splice_init(&splice, header, 0, &history));
			splice_await_rundown(&splice);
		}
		TRY(splice_add_live(&splice, &block));
		TRY(splice_add_rundown(&splice, &block));
		TRY(history_add(&history, &block));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	error_destroy(splice_all((struct piece){.bytes = data, .size = size, .last = true}));
	return 0;
}
