// Turns a method of an accepted image into a code version and a table.
#include "base/text.h"
#include "consumer/symbols/precompiled/images.h"
#include "parsers/image/signature.h"

bool image_method_at(const struct image *image, uint64_t address, struct r2r_method *ret)
{
	if (!image_has(image, address))
		return false;
	uint32_t rva = (uint32_t)(address - image->base), function = r2r_method_before(&image->file->r2r, rva);
	return function != R2R_NONE && r2r_method(&image->file->r2r, function, ret) &&
	       rva - ret->rva < ret->size;
}

struct assembly_search {
	struct precompiled *p;
	struct image *image;
	struct ilmap_error *err;
};

static const struct metadata *find_metadata(void *context, uint32_t number)
{
	struct assembly_search *search = context;
	const struct image_assembly *assembly;
	if (search->err || (search->err = image_assembly(search->p, search->image, number, &assembly)))
		return NULL;
	return assembly->dll ? &assembly->dll->metadata : NULL;
}

// Moves the scratch text into the arena.
static struct ilmap_error *keep_text(struct precompiled *p, const char **ret)
{
	write_bytes(&p->scratch, "", 1);
	*ret = p->scratch.failed
		       ? NULL
		       : text_from_bytes(&p->arena, p->scratch.bytes.items, p->scratch.bytes.count - 1);
	p->scratch.bytes.count = 0;
	return *ret ? NULL : error_no_memory();
}

// Spells all three as events do. Type arguments from a dll that is not at hand are left out.
static struct ilmap_error *name_version(struct precompiled *p, struct image *image,
					const struct r2r_method *method, const struct metadata *md,
					struct ilmap_version *version)
{
	struct writer *text = &p->scratch;
	text->bytes.count = 0;
	metadata_type_name(md, metadata_method_owner(md, method->token), text);
	size_t bare_size = text->bytes.count;
	struct assembly_search search = {.p = p, .image = image};
	const struct signature_assemblies assemblies = {.find = find_metadata, .context = &search};
	if (!signature_write_type_arguments(method->owner, method->context, &assemblies, text))
		text->bytes.count = bare_size;
	TRY(search.err);
	TRY(keep_text(p, &version->type));
	write_text(text, metadata_method_name(md, method->token));
	TRY(keep_text(p, &version->name));
	return signature_write_as_event(md, method->token, text) ? keep_text(p, &version->signature) : NULL;
}

// Precompiled code is never collectible, so it lasts from its module's load to the end of the process.
static struct ilmap_version version_of(const struct image *image, const struct r2r_method *method,
				       const struct ilmap_module *module)
{
	int64_t exit_ns = module->process->exit_ns, start_ns = module->process->start_ns;
	int64_t load_ns = image->assembly ? module->load_ns : image->module->load_ns;
	return (struct ilmap_version){
		.start = image->base + method->rva,
		.size = method->size,
		.module = module,
		.token = method->shared ? 0 : method->token,
		.seen_ns = load_ns != ILMAP_NO_TIME ? load_ns : MAX_OF(start_ns, 0),
		.unload_ns = exit_ns,
		.index = ILMAP_NONE,
		.il_size = ILMAP_NONE,
		.kind = ILMAP_KIND_PRECOMPILED,
		.tier = ILMAP_TIER_PRECOMPILED,
		.end = exit_ns == ILMAP_NO_TIME ? ILMAP_END_NONE : ILMAP_END_EXIT,
		.flags = (uint8_t)((load_ns != ILMAP_NO_TIME ? ILMAP_VERSION_LOAD_KNOWN : 0) |
				   (method->is_instance ? ILMAP_VERSION_GENERIC : 0)),
	};
}

struct ilmap_error *image_version(struct precompiled *p, struct image *image, uint32_t function,
				  struct image_method **ret)
{
	const struct r2r *r2r = &image->file->r2r;
	if (!image->methods)
		image->methods = calloc(r2r->function_count, sizeof(*image->methods));
	if (!image->methods)
		return error_no_memory();
	struct r2r_method method;
	if ((*ret = image->methods[function]) || !r2r_method(r2r, function, &method))
		return NULL;
	const struct image_assembly *assembly;
	TRY(image_assembly(p, image, method.assembly, &assembly));
	if (!assembly->dll || !metadata_has(&assembly->dll->metadata, TABLE_METHOD_DEF, method.token))
		return NULL;

	struct image_method *made = ARENA_NEW(&p->arena, struct image_method, 1);
	if (!made)
		return error_no_memory();
	*made = (struct image_method){.version = version_of(image, &method, assembly->module), .image = image};
	const struct ilmap_version *listed = listed_at(image->process, made->version.start);
	if (listed && listed->name) {
		made->version.method_id = listed->method_id;
		made->version.type = listed->type;
		made->version.name = listed->name;
		made->version.signature = listed->signature;
	} else if (!method.shared) { // Otherwise nothing tells which of its methods ran.
		TRY(name_version(p, image, &method, &assembly->dll->metadata, &made->version));
	}
	image->methods[function] = *ret = made;
	return NULL;
}

static bool read_entries(struct r2r_bounds *bounds, uint32_t code_size, struct ilmap_entry *entries,
			 uint32_t *count)
{
	for (uint32_t i = 0; i < bounds->count; i++) {
		struct r2r_bound bound;
		if (!r2r_bounds_next(bounds, &bound) || bound.native > code_size)
			return false;
		if (!bound.is_call_site)
			entries[(*count)++] = (struct ilmap_entry){.native = bound.native, .il = bound.il};
	}
	return true;
}

struct ilmap_error *image_table(struct precompiled *p, const struct image *image,
				const struct r2r_method *method, struct ilmap_code *code)
{
	struct r2r_bounds bounds;
	enum r2r_status status = r2r_bounds_open(&image->file->r2r, method, &bounds);
	code->no_table = no_image_name(status == R2R_ABSENT ? NO_IMAGE_NO_BOUNDS : NO_IMAGE_DAMAGED);
	if (status != R2R_OK)
		return NULL;
	struct ilmap_table *table = ARENA_NEW(&p->arena, struct ilmap_table, 1);
	struct ilmap_entry *entries = ARENA_NEW(&p->arena, struct ilmap_entry, bounds.count);
	if (!table || !entries)
		return error_no_memory();
	*table = (struct ilmap_table){.entries = entries, .from_image = true};
	if (read_entries(&bounds, method->size, entries, &table->count)) {
		code->table = table;
		code->no_table = NULL;
	}
	return NULL;
}
