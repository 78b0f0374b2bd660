// The state behind precompiled.h. The functions here need the lock held. What is atomic is set once, so that a
// lookup that has nothing to add takes no lock.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/arena.h"
#include "base/hash.h"
#include "base/sort.h"
#include "consumer/symbols/files/dlls.h"
#include "consumer/symbols/precompiled/precompiled.h"
#include "parsers/image/r2r.h"

// Why a module has no image, or a version no table. Of several files, the one that got furthest gives the
// reason.
enum no_image {
	IMAGE_ACCEPTED,
	NO_IMAGE_NO_MODULE_EVENT,
	NO_IMAGE_BASE_UNKNOWN,
	NO_IMAGE_NOT_FOUND,
	NO_IMAGE_OTHER_BUILD,
	NO_IMAGE_NOT_READY_TO_RUN,
	NO_IMAGE_OTHER_PLATFORM,
	NO_IMAGE_COMPOSITE_NOT_FOUND,
	NO_IMAGE_UNSUPPORTED_VERSION,
	NO_IMAGE_UNSUPPORTED_MACHINE,
	NO_IMAGE_HOT_COLD,
	NO_IMAGE_DAMAGED,
	NO_IMAGE_MISMATCH,
	NO_IMAGE_NO_IDENTITY,
	NO_IMAGE_AMBIGUOUS,
	NO_IMAGE_NO_BOUNDS,
};

enum {
	// Stands in for a PDB id: another build does not have this many methods of the same names in the same
	// places.
	MIN_AGREEING_WITHOUT_ID = 16,
};

// A file with native code, which is parsed once for all processes.
struct native_file {
	const struct dll *key;
	struct r2r r2r;
	struct metadata manifest;
	enum no_image problem;
	bool methods_read;
	UT_hash_handle hh;
};

// What a number in an image's signatures stands for. Both are NULL when unknown.
struct image_assembly {
	uint32_t key;
	bool sought;
	const struct ilmap_module *module;
	const struct dll *dll;
	UT_hash_handle hh;
};

// A file's native code at one place in one process.
struct image {
	struct process_images *process;
	struct native_file *file;
	const struct ilmap_module *module; // The one for which it was opened, with its dll and assembly number.
	const struct dll *dll;
	uint32_t assembly;
	uint64_t base, code_start, code_end;
	struct image_assembly *assemblies;
	_Atomic(struct image_method *) *_Atomic methods; // By function, made on demand.
};

struct image_method {
	struct ilmap_version version;
	_Atomic(const struct ilmap_code *) slot;
	struct image *image;
};

struct module_images {
	const struct ilmap_module *module;
	struct ilmap_module *assumed; // The same, if no event describes it. It takes the id of an accepted dll.
	bool has_code;		      // Events list precompiled code of it.
	uint64_t plain_start, plain_end; // The range of the part that is not generic; 0 if there is none.
	bool tried;
	enum no_image problem;
	const char *path; // Of the file that was accepted, or that gave the reason.

	struct image *image;
	struct ilmap_image status; // Made on demand.
};

struct version_list {
	const struct ilmap_version **items;
	size_t count, capacity;
};

// A listed version, as the neighbour of addresses that no event lists.
struct neighbour {
	uint64_t start;
	_Atomic(struct image *) image; // NULL until it has been sought.
};

struct process_images {
	const struct ilmap_process *process;
	struct neighbour *neighbours;	   // One for each listed version.
	struct version_list listed;	   // The trace's precompiled versions, by start.
	ARRAY(struct sort_item) witnesses; // The same, by token or name; made on demand.
	bool has_nameless_modules;	   // Some of them have a stand-in for a module.
	ARRAY(struct module_images *) modules;
	size_t modules_tried;
	const char *bundle; // Where the application would be as a single file, if the trace does not say.
	ARRAY(struct image *) images; // Those accepted so far, by base.
	struct mapped_image unlisted; // Made on demand.
	int64_t replaced_ns;	      // When its pid went to another process, or INT64_MAX.
};

struct precompiled {
	const struct ilmap *map;
	struct ilmap_symbols *symbols;
	pthread_mutex_t lock;
	struct arena arena;
	struct writer scratch;
	atomic_bool indexed;
	size_t process_count;
	struct process_images *processes; // By index, like the modules.
	ARRAY(struct sort_item) nearby;	  // Each process, by the nearby_key of all that its images could hold.
	struct module_images *modules;
	struct module_images stand_in; // Serves for all modules that no event describes.
	struct image nowhere;	       // The image of a neighbour that has none: it holds no address.
	struct native_file *files;
	ARRAY(struct image *) images; // All that were made, to free them.
};

#define CORE_LIBRARY "System.Private.CoreLib"
#define GENERIC_CODE (ILMAP_VERSION_GENERIC | ILMAP_VERSION_SHARED_GENERIC)

// An image is smaller than 4 GiB, so the high half of an address narrows down the processes that may have it.
static inline uint64_t nearby_key(uint64_t address, uint32_t pid)
{
	return (address & ~(uint64_t)UINT32_MAX) | pid;
}

static inline bool image_has(const struct image *image, uint64_t address)
{
	return image->code_start <= address && address < image->code_end;
}

// images.c
// Sorts the trace's precompiled versions by process and module, unless that has been done.
struct ilmap_error *images_index(struct precompiled *p);
void images_deinit(struct precompiled *p);
const char *no_image_name(enum no_image problem);
struct ilmap_error *module_images_describe(struct precompiled *p, struct module_images *module);
// A module that no event describes, and of which only the path is known.
struct ilmap_error *images_assume_module(struct precompiled *p, const struct ilmap_process *process,
					 const char *path, struct ilmap_module **ret);
// How many of the listed versions start below an address. Needs no lock.
size_t listed_below(const struct process_images *process, uint64_t address);
// One that starts exactly there, or NULL.
const struct ilmap_version *listed_at(const struct process_images *process, uint64_t start);
// Only looks among the images that have been accepted.
struct image *accepted_image_at(const struct process_images *process, uint64_t address);

// image_files.c
// The files that may be a module's dll. `bundle` is the path of an executable that may hold it, or NULL.
struct ilmap_error *image_candidates(struct precompiled *p, const struct ilmap_module *module,
				     const char *bundle, struct dll_list *ret);
// Sets `*problem`, and if that is IMAGE_ACCEPTED gives an image without a base, with only its headers read.
struct ilmap_error *image_open(struct precompiled *p, struct process_images *process,
			       const struct ilmap_module *module, const struct dll *dll, struct image **ret,
			       enum no_image *problem);
struct ilmap_error *image_read_methods(struct image *image, enum no_image *problem);
struct ilmap_error *image_assembly(struct precompiled *p, struct image *image, uint32_t number,
				   const struct image_assembly **ret);

// image_base.c
// Puts the image at a base, and counts the listed versions in its range. `*fits` is false if any disagrees.
struct ilmap_error *image_check(struct precompiled *p, struct image *image, uint64_t base, bool *fits,
				size_t *agreeing);
// Generic code may lie in the image of another module, but the rest of what events list must be in this one.
bool image_has_module_code(const struct precompiled *p, const struct image *image,
			   const struct ilmap_module *module);
// Finds the base at which the image agrees with the events.
struct ilmap_error *image_place(struct precompiled *p, struct image *image, enum no_image *problem);

// image_choice.c
// Accepts one of the files that may hold the module's code, or none, unless that has been tried.
struct ilmap_error *module_images_try(struct precompiled *p, struct process_images *process,
				      struct module_images *module);
// Whether the two give the same answers, as copies of one file do.
bool native_files_agree(const struct native_file *a, const struct native_file *b);
// By its PDB id, which names the IL: the IL-only dll and every compilation of it have the same.
bool dll_fits_module(const struct ilmap_module *module, const struct dll *dll);

// image_mapping.c
// Gives NULL if no file fits.
struct ilmap_error *image_of_mapping(struct precompiled *p, struct process_images *process, const char *path,
				     uint64_t address, uint64_t file_offset, struct image **ret);

// image_methods.c
// False if no method has code at the address.
bool image_method_at(const struct image *image, uint64_t address, struct r2r_method *ret);
// Gives NULL if the method's dll is not at hand.
struct ilmap_error *image_version(struct precompiled *p, struct image *image, uint32_t function,
				  struct image_method **ret);
struct ilmap_error *image_table(struct precompiled *p, const struct image *image,
				const struct r2r_method *method, struct ilmap_code *code);
