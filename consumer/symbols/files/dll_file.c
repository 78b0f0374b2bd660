#include "consumer/symbols/files/dll_file.h"

#include "base/text.h"
#include "parsers/image/il.h"

struct dll_file {
	struct dll dll;
	struct image_bytes bytes;
	struct memo names, layouts, calls;
};

static void read_pdb_identity(struct dll *dll)
{
	struct pe_codeview entry;
	// The entry of the IL is the portable one, or else the last.
	for (size_t position = 0; pe_next_codeview(&dll->pe, &position, &entry);) {
		pdb_id_format(entry.guid, dll->pdb_id);
		dll->pdb_path = entry.path;
		dll->windows_pdb = !entry.portable;
		if (entry.portable)
			break;
	}
}

DEFINE_GUARD(struct dll, dll_destroy)

struct ilmap_error *dll_create(const char *path, struct image_bytes bytes, struct dll **ret)
{
	*ret = NULL;
	struct dll_file *file = calloc(1, sizeof(*file));
	if (!file) {
		image_bytes_deinit(&bytes);
		return error_no_memory();
	}
	CLEANUP(dll_destroyp) struct dll *dll = &file->dll;
	file->bytes = bytes;
	dll->path = path;
	if (!pe_parse(bytes.view, &dll->pe))
		return NULL;
	read_pdb_identity(dll);
	struct ilmap_error *damage = metadata_parse(dll->pe.metadata, &dll->metadata);
	if (damage && damage->code == ERROR_NO_MEMORY)
		return damage;
	if (damage)
		dll->metadata = (struct metadata){0};
	error_destroy(damage);
	size_t count = metadata_row_count(&dll->metadata, TABLE_METHOD_DEF);
	if (!memo_init(&file->names, count) || !memo_init(&file->layouts, count) ||
	    !memo_init(&file->calls, count))
		return error_no_memory();
	*ret = TAKE(dll);
	return NULL;
}

// Its memos change behind a constant dll.
static struct dll_file *file_of(const struct dll *dll)
{
	return CONTAINER_OF(dll, struct dll_file, dll);
}

void dll_destroy(struct dll *dll)
{
	if (!dll)
		return;
	struct dll_file *file = file_of(dll);
	memo_deinit(&file->names);
	memo_deinit(&file->layouts);
	memo_deinit(&file->calls);
	image_bytes_deinit(&file->bytes);
	free(file);
}

static uint32_t index_of(uint32_t token)
{
	return token_table(token) == TABLE_METHOD_DEF ? token_row(token) - 1 : ILMAP_NONE;
}

static struct ilmap_error *build_names(const void *context, uint32_t index, struct arena *arena,
				       const void **ret)
{
	const struct metadata *md = context;
	uint32_t token = token_of(TABLE_METHOD_DEF, index + 1);
	CLEANUP(writer_deinit) struct writer type = {0};
	metadata_type_name(md, metadata_method_owner(md, token), &type);
	const char *name = metadata_method_name(md, token);
	struct method_names *names = ARENA_NEW(arena, struct method_names, 1);
	if (!(*ret = names) || type.failed)
		return error_no_memory();
	*names = (struct method_names){0};
	if ((type.bytes.count && !(names->type = text_from_bytes(arena, type.bytes.items, type.bytes.count))) ||
	    (*name && !(names->name = text_from_bytes(arena, name, strlen(name)))))
		return error_no_memory();
	return NULL;
}

struct ilmap_error *dll_method_names(const struct dll *dll, uint32_t token, const struct method_names **ret)
{
	return memo_get(&file_of(dll)->names, index_of(token), build_names, &dll->metadata, ret);
}

static struct cursor code_of(const struct dll *dll, uint32_t index)
{
	uint32_t rva = metadata_method_rva(&dll->metadata, token_of(TABLE_METHOD_DEF, index + 1));
	return il_body_code(rva ? pe_view_from(&dll->pe, rva) : (struct view){0});
}

static struct ilmap_error *build_layout(const void *context, uint32_t index, struct arena *arena,
					const void **ret)
{
	struct cursor code = code_of(context, index);
	size_t size = cursor_left(&code), bitmap_size = (size + 7) / 8;
	struct il_layout *layout =
		arena_alloc(arena, sizeof(*layout) + bitmap_size, _Alignof(struct il_layout));
	if (!(*ret = layout))
		return error_no_memory();
	memset(layout->starts, 0, bitmap_size);
	struct il_instruction instruction;
	for (size_t offset = 0; il_next_instruction(&code, &instruction); offset = size - cursor_left(&code))
		layout->starts[offset / 8] |= (uint8_t)(1U << offset % 8);
	layout->size = code.overrun ? 0 : (uint32_t)size;
	return NULL;
}

struct ilmap_error *dll_method_layout(const struct dll *dll, uint32_t token, const struct il_layout **ret)
{
	return memo_get(&file_of(dll)->layouts, index_of(token), build_layout, dll, ret);
}

const char *member_name(const char *name)
{
	const char *dot = strrchr(name, '.');
	return dot && dot != name ? dot + 1 : name;
}

static int compare_calls(const void *left, const void *right)
{
	const struct il_call *a = left, *b = right;
	int order = strcmp(member_name(a->target.name), member_name(b->target.name));
	return order ? order : COMPARE(a->offset, b->offset);
}

static struct ilmap_error *build_calls(const void *context, uint32_t index, struct arena *arena,
				       const void **ret)
{
	const struct dll *dll = context;
	struct cursor code = code_of(dll, index);
	size_t size = cursor_left(&code);
	CLEANUP(array_deinit) ARRAY(struct il_call) found = {0};
	struct il_instruction instruction;
	for (struct il_call call = {0}; il_next_instruction(&code, &instruction);) {
		call.is_callvirt = instruction.opcode == IL_CALLVIRT;
		if ((call.is_callvirt || instruction.opcode == IL_CALL || instruction.opcode == IL_NEWOBJ) &&
		    metadata_identify_method(&dll->metadata, instruction.token, &call.target) &&
		    !ARRAY_PUSH(&found, call))
			return error_no_memory();
		call.offset = (uint32_t)(size - cursor_left(&code));
		call.is_constrained = instruction.opcode == IL_CONSTRAINED;
	}
	struct il_calls *calls = ARENA_NEW(arena, struct il_calls, 1);
	struct il_call *items = arena_copy(arena, found.items, found.count * sizeof(*items));
	if (!(*ret = calls) || !items)
		return error_no_memory();
	qsort(items, found.count, sizeof(*items), compare_calls);
	*calls = (struct il_calls){.items = items, .count = code.overrun ? 0 : found.count};
	return NULL;
}

struct ilmap_error *dll_method_calls(const struct dll *dll, uint32_t token, const struct il_calls **ret)
{
	return memo_get(&file_of(dll)->calls, index_of(token), build_calls, dll, ret);
}
