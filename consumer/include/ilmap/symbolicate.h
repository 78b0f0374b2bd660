// Adds file and line to logged stack traces whose frames end in "in App.dll:token 0x6000001+0x5". Needs no
// trace.
#ifndef ILMAP_SYMBOLICATE_H
#define ILMAP_SYMBOLICATE_H

#include <ilmap/symbols.h>

struct ilmap_symbolicate_options {
	size_t size;
	/**
	 * Called once for each module and reason that cost frames their lines, when the input has ended.
	 * `reason` is a short code. May be NULL.
	 */
	void (*missed)(void *context, const char *module, const char *reason, uint64_t frames);
	void *context;
	/** Puts file and line in place of module, token and offset, as the runtime writes them with a PDB. */
	bool replace;
};

/**
 * Copies `input` to `output`, and adds " in Cart.cs:line 31" after each frame that exactly one build fits. A
 * line is written as soon as it has been read, so the input may be a live log.
 */
ILMAP_API struct ilmap_error *ilmap_symbolicate(struct ilmap_symbols *symbols,
						const struct ilmap_symbolicate_options *options, int input,
						int output);

#endif
