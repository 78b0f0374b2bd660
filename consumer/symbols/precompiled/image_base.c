// No event gives an image's base. A listed method that the image also has proposes one: its start minus its
// RVA. That base holds if every listed method in the image's range then agrees with the image.
#include "consumer/symbols/precompiled/images.h"

enum {
	PAGE_ALIGNMENT = 0x1000,
	BASE_ALIGNMENT = 0x10000,
	// Methods looked at, for each that the image and the trace have. A real trace needs about one.
	MAX_STEPS_PER_METHOD = 16,
};

// Events give a generic type with its arguments, in brackets.
static uint64_t name_key(const char *type, size_t type_length, const char *name)
{
	const char *arguments = memchr(type, '[', type_length);
	uint64_t parts[] = {hash_bytes(type, arguments ? (size_t)(arguments - type) : type_length),
			    hash_bytes(name, strlen(name))};
	return hash_bytes(parts, sizeof(parts));
}

static uint64_t version_name_key(const struct ilmap_version *version)
{
	return version->type && version->name ? name_key(version->type, strlen(version->type), version->name)
					      : 0;
}

static struct ilmap_error *method_name_key(struct precompiled *p, const struct dll *dll, uint32_t token,
					   uint64_t *ret)
{
	p->scratch.bytes.count = 0;
	metadata_type_name(&dll->metadata, metadata_method_owner(&dll->metadata, token), &p->scratch);
	write_bytes(&p->scratch, "", 1);
	if (p->scratch.failed)
		return error_no_memory();
	*ret = name_key((const char *)p->scratch.bytes.items, p->scratch.bytes.count - 1,
			metadata_method_name(&dll->metadata, token));
	return NULL;
}

static uint64_t token_key(const struct ilmap_module *module, uint32_t token)
{
	return (uint64_t)module->index << 32 | token;
}

// A token says nothing until its module is known.
static bool is_known_by_token(const struct ilmap_version *version)
{
	return version->module->index != ILMAP_NONE;
}

static struct ilmap_error *index_witnesses(struct process_images *process)
{
	if (process->witnesses.count)
		return NULL;
	if (!ARRAY_RESERVE(&process->witnesses, process->listed.count))
		return error_no_memory();
	for (size_t i = 0; i < process->listed.count; i++) {
		const struct ilmap_version *version = process->listed.items[i];
		uint64_t key = is_known_by_token(version) ? token_key(version->module, version->token)
							  : version_name_key(version);
		process->witnesses.items[i] = (struct sort_item){.key = key, .value = i};
	}
	if (!sort_by_key(process->witnesses.items, process->listed.count))
		return error_no_memory();
	process->witnesses.count = process->listed.count;
	return NULL;
}

static struct ilmap_error *check_version(struct precompiled *p, const struct image *image,
					 const struct ilmap_version *version, bool *fits)
{
	struct r2r_method method;
	*fits = image_method_at(image, version->start, &method) && image->base + method.rva == version->start;
	if (*fits && !(version->flags & ILMAP_VERSION_ENTRY_ONLY))
		*fits = version->size == method.size && (method.shared || version->token == method.token);
	if (!*fits || method.shared || method.assembly != image->assembly)
		return NULL;
	if (is_known_by_token(version) && version->module != image->module) {
		*fits = false;
	} else if (!is_known_by_token(version) || !image->module->pdb_id[0]) {
		uint64_t key = 0;
		TRY(method_name_key(p, image->dll, method.token, &key));
		*fits = key == version_name_key(version);
	}
	return NULL;
}

struct ilmap_error *image_check(struct precompiled *p, struct image *image, uint64_t base, bool *fits,
				size_t *agreeing)
{
	const struct r2r *r2r = &image->file->r2r;
	const struct version_list *listed = &image->process->listed;
	image->base = base;
	image->code_start = base + r2r_function_rva(r2r, 0);
	image->code_end = base + r2r_function_end(r2r, r2r->function_count - 1);
	*fits = base <= image->code_start && image->code_start < image->code_end;
	*agreeing = 0;
	for (size_t i = listed_below(image->process, base);
	     *fits && i < listed->count && listed->items[i]->start < image->code_end; i++) {
		TRY(check_version(p, image, listed->items[i], fits));
		*agreeing += *fits;
	}
	return NULL;
}

struct search {
	struct image *image;
	int64_t steps_left;
	bool proposed, found;
	size_t agreeing;
};

// Instances of a generic can be alike in all but their place, so only a base of the usual alignment is taken
// from one. A bundle's members are not aligned to pages.
static bool is_plausible(const struct image *image, const struct r2r_method *method, uint64_t base)
{
	return base % BASE_ALIGNMENT == 0 ||
	       (!method->is_instance && (base % PAGE_ALIGNMENT == 0 || image->dll->bundle));
}

static struct ilmap_error *try_witnesses(struct precompiled *p, struct search *search,
					 const struct r2r_method *method, uint64_t key)
{
	const struct process_images *process = search->image->process;
	const struct sort_item *witnesses = process->witnesses.items;
	for (size_t w = PARTITION_POINT(i, process->witnesses.count, witnesses[i].key < key);
	     w < process->witnesses.count && witnesses[w].key == key && !search->found &&
	     search->steps_left-- > 0;
	     w++) {
		uint64_t start = process->listed.items[witnesses[w].value]->start;
		search->proposed = true;
		if (start < method->rva || !is_plausible(search->image, method, start - method->rva))
			continue;
		TRY(image_check(p, search->image, start - method->rva, &search->found, &search->agreeing));
		search->found = search->found && image_has_module_code(p, search->image, search->image->module);
		search->steps_left -= (int64_t)search->agreeing;
	}
	return NULL;
}

bool image_has_module_code(const struct precompiled *p, const struct image *image,
			   const struct ilmap_module *module)
{
	const struct module_images *state = module->index == ILMAP_NONE ? NULL : &p->modules[module->index];
	return !state || !state->plain_end ||
	       (image->code_start <= state->plain_start && state->plain_end <= image->code_end);
}

struct ilmap_error *image_place(struct precompiled *p, struct image *image, enum no_image *problem)
{
	const struct r2r *r2r = &image->file->r2r;
	const struct process_images *process = image->process;
	TRY(index_witnesses(image->process));
	bool by_token = image->module->index != ILMAP_NONE && p->modules[image->module->index].has_code;
	struct search search = {.image = image,
				.steps_left = (int64_t)(r2r->function_count + process->listed.count) *
					      MAX_STEPS_PER_METHOD};
	for (uint32_t function = 0; function < r2r->function_count && !search.found; function++) {
		struct r2r_method method;
		if (!r2r_method(r2r, function, &method) || method.assembly != image->assembly)
			continue;
		uint64_t key = token_key(image->module, method.token);
		if (!by_token)
			TRY(method_name_key(p, image->dll, method.token, &key));
		TRY(try_witnesses(p, &search, &method, key));
	}
	if (!search.found)
		*problem = by_token || search.proposed ? NO_IMAGE_MISMATCH : NO_IMAGE_BASE_UNKNOWN;
	else
		*problem = image->module->pdb_id[0] || search.agreeing >= MIN_AGREEING_WITHOUT_ID
				   ? IMAGE_ACCEPTED
				   : NO_IMAGE_NO_IDENTITY;
	return NULL;
}
