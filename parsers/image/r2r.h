// The native half of a ReadyToRun image, as in the runtime's readytorun-format.md: which code belongs to which
// method, and each method's IL bounds.
#pragma once

#include "parsers/image/pe.h"

enum r2r_status {
	R2R_OK,
	R2R_ABSENT, // The file has no native code.
	R2R_DAMAGED,
	R2R_UNKNOWN_VERSION,
	R2R_UNKNOWN_MACHINE,
	R2R_HOT_COLD, // Methods are split in two parts, which is not read.
	R2R_NO_MEMORY,
};

#define R2R_NONE UINT32_MAX

struct r2r {
	const struct pe *pe;
	const char *arch, *os; // In the words of a trace; the system is NULL when there is none for it.
	uint16_t major, minor;
	uint8_t function_size;	// Of a record in `functions`.
	bool has_function_ends; // As on x64; otherwise only the unwind data has a function's size.
	// Set when this dll is a mere component: the name of the composite image that holds its code.
	const char *composite_name;
	struct view functions, definitions, instances, debug_info, manifest, components, mvids;

	// Set by r2r_read_methods.
	struct cursor function_table, instance_table;
	struct r2r_entry *entries; // One for each function.
	uint32_t function_count;
	// The code in equal blocks, from the first function on: how many functions start before each, and in
	// all.
	uint32_t *before_block;
	uint32_t first_rva, block_count;
	uint8_t block_bits;
};

// A method's main body is one function, and the functions after it that start no method are its funclets.
struct r2r_entry {
	uint32_t row : 24;	  // In the MethodDef table; 0 for a funclet.
	uint32_t is_instance : 1; // Of a generic method or type.
	uint32_t shared : 1;	  // Several methods have this code, and the rest tells of only one.
	uint32_t source; // An instance's signature as an offset, a funclet's method, or else the assembly.
};

// Assemblies have the numbers of the image's signatures. 0 is the image's own or, in a composite, CoreLib.
struct r2r_method {
	uint32_t function, function_count; // The body and its funclets.
	uint32_t rva, size;
	uint32_t token, assembly;
	bool is_instance, shared;
	struct cursor owner; // An instance's type, as a signature that starts in the assembly `context`.
	uint32_t context;
};

// Reads only the headers. `pe` must outlive the result.
enum r2r_status r2r_parse(const struct pe *pe, struct r2r *ret);
// Needed by all calls below.
enum r2r_status r2r_read_methods(struct r2r *image);
void r2r_deinit(struct r2r *image);

static inline uint32_t r2r_function_rva(const struct r2r *image, uint32_t function)
{
	return load_u32(image->function_table.pos + (size_t)function * image->function_size);
}

// The first function of the method that starts at or before an RVA, or R2R_NONE.
uint32_t r2r_method_before(const struct r2r *image, uint32_t rva);
// Fetches what that call will read into the cache.
void r2r_prefetch(const struct r2r *image, uint32_t rva);
// False for a funclet, and for a method whose records are damaged.
bool r2r_method(const struct r2r *image, uint32_t function, struct r2r_method *ret);

// The assembly number of the first row of the manifest's AssemblyRef table. The numbers from 1 to
// `own_references` are the rows of the image's own AssemblyRef table, of which a composite has none.
uint32_t r2r_first_manifest_assembly(const struct r2r *image, uint32_t own_references);

// The `count` bounds of one method, in the order stored.
struct r2r_bounds {
	struct cursor bytes;
	uint64_t bit;
	uint32_t count, native;
	uint8_t native_bits, il_bits; // 0 in the encoding by nibbles.
};

struct r2r_bound {
	uint32_t native;
	int32_t il;	   // Or one of the runtime's markers, -1 to -3.
	bool is_call_site; // Marks a call for a debugger, and starts no range.
};

// R2R_ABSENT if the method has none.
enum r2r_status r2r_bounds_open(const struct r2r *image, const struct r2r_method *method,
				struct r2r_bounds *ret);
// False if the data is damaged.
bool r2r_bounds_next(struct r2r_bounds *bounds, struct r2r_bound *ret);

// The rest is for the files of this parser.
enum r2r_section_type {
	R2R_SECTION_FUNCTIONS = 102,
	R2R_SECTION_DEFINITIONS = 103,
	R2R_SECTION_DEBUG_INFO = 105,
	R2R_SECTION_INSTANCES = 109,
	R2R_SECTION_MANIFEST = 112,
	R2R_SECTION_COMPONENTS = 115,
	R2R_SECTION_OWNER_COMPOSITE = 116,
	R2R_SECTION_MANIFEST_MVIDS = 118,
	R2R_SECTION_HOT_COLD_MAP = 120,
};

// One section that a READYTORUN_CORE_HEADER lists. Sets `*damaged` if it lies outside the file.
struct view r2r_section(const struct pe *pe, struct view core_header, enum r2r_section_type type,
			bool *damaged);
uint32_t r2r_function_end(const struct r2r *image, uint32_t function);
