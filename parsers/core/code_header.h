// The header that CoreCLR keeps for each body that it compiled (RealCodeHeader in codeman.h). A pointer to it
// precedes the code.
#pragma once

#include "parsers/core/core.h"

struct code_header {
	uint64_t method_id;
	uint32_t function_count; // The body itself, then its handlers.
	struct cursor functions;
};

// False unless the core holds a header there, and that header agrees that the code starts at `start`.
bool code_header_read(const struct core *core, uint64_t start, struct code_header *ret);
// The size of the body with its handlers; 0 is unknown.
uint32_t code_header_size(const struct core *core, uint64_t start, const struct code_header *header);
// From the start of the body.
uint32_t code_header_function_offset(const struct code_header *header, uint32_t index);
