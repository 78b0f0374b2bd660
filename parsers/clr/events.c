#include "parsers/clr/events.h"

const struct clr_meaning clr_meanings[PROVIDER_COUNT][EVENT_ID_LIMIT] = {
	[PROVIDER_RUNTIME][15] = {CLR_BULK_TYPE, CLR_LOAD},
	[PROVIDER_RUNTIME][72] = {CLR_METHOD_DETAILS, CLR_LOAD},
	[PROVIDER_RUNTIME][88] = {CLR_STUB_GENERATED, CLR_LOAD},
	[PROVIDER_RUNTIME][141] = {CLR_METHOD, CLR_LOAD},
	[PROVIDER_RUNTIME][142] = {CLR_METHOD, CLR_UNLOAD},
	[PROVIDER_RUNTIME][143] = {CLR_METHOD_VERBOSE, CLR_LOAD},
	[PROVIDER_RUNTIME][144] = {CLR_METHOD_VERBOSE, CLR_UNLOAD},
	[PROVIDER_RUNTIME][145] = {CLR_JITTING_STARTED, CLR_LOAD},
	[PROVIDER_RUNTIME][152] = {CLR_MODULE, CLR_LOAD},
	[PROVIDER_RUNTIME][153] = {CLR_MODULE, CLR_UNLOAD},
	[PROVIDER_RUNTIME][154] = {CLR_ASSEMBLY, CLR_LOAD},
	[PROVIDER_RUNTIME][155] = {CLR_ASSEMBLY, CLR_UNLOAD},
	[PROVIDER_RUNTIME][159] = {CLR_ENTRY_POINT, CLR_LOAD},
	[PROVIDER_RUNTIME][187] = {CLR_RUNTIME_INFORMATION, CLR_LOAD},
	[PROVIDER_RUNTIME][190] = {CLR_MAP, CLR_LOAD},
	[PROVIDER_RUNDOWN][141] = {CLR_METHOD, CLR_START_RUNDOWN},
	[PROVIDER_RUNDOWN][142] = {CLR_METHOD, CLR_END_RUNDOWN},
	[PROVIDER_RUNDOWN][143] = {CLR_METHOD_VERBOSE, CLR_START_RUNDOWN},
	[PROVIDER_RUNDOWN][144] = {CLR_METHOD_VERBOSE, CLR_END_RUNDOWN},
	[PROVIDER_RUNDOWN][145] = {CLR_RUNDOWN_COMPLETE, CLR_START_RUNDOWN},
	[PROVIDER_RUNDOWN][146] = {CLR_RUNDOWN_COMPLETE, CLR_END_RUNDOWN},
	[PROVIDER_RUNDOWN][147] = {CLR_RUNDOWN_BEGIN, CLR_START_RUNDOWN},
	[PROVIDER_RUNDOWN][148] = {CLR_RUNDOWN_BEGIN, CLR_END_RUNDOWN},
	[PROVIDER_RUNDOWN][149] = {CLR_MAP, CLR_START_RUNDOWN},
	[PROVIDER_RUNDOWN][150] = {CLR_MAP, CLR_END_RUNDOWN},
	[PROVIDER_RUNDOWN][153] = {CLR_MODULE, CLR_START_RUNDOWN},
	[PROVIDER_RUNDOWN][154] = {CLR_MODULE, CLR_END_RUNDOWN},
	[PROVIDER_RUNDOWN][155] = {CLR_ASSEMBLY, CLR_START_RUNDOWN},
	[PROVIDER_RUNDOWN][156] = {CLR_ASSEMBLY, CLR_END_RUNDOWN},
	[PROVIDER_RUNDOWN][187] = {CLR_RUNTIME_INFORMATION, CLR_END_RUNDOWN},
	[PROVIDER_PRIVATE][189] = {CLR_RICH_DEBUG_INFO, CLR_LOAD},
	[PROVIDER_EVENTPIPE][1] = {CLR_PROCESS_INFO, CLR_LOAD},
};

enum {
	METHOD_NUMBERS_SIZE = 3 * sizeof(uint64_t) + 3 * sizeof(uint32_t),
	METHOD_NAMES = 3,
	LENGTH_BITS = 21,
};

uint64_t clr_method_measure(struct cursor c)
{
	if (cursor_left(&c) >> LENGTH_BITS)
		return 0;
	cursor_take(&c, METHOD_NUMBERS_SIZE);
	uint64_t lengths = 0;
	for (unsigned i = 0; i < METHOD_NAMES; i++)
		lengths |= (uint64_t)cursor_utf16(&c).length << i * LENGTH_BITS;
	return c.overrun ? 0 : lengths;
}

static inline struct utf16 read_name(struct cursor *c, uint64_t lengths, unsigned index)
{
	if (!lengths)
		return cursor_utf16(c);
	size_t length = lengths >> index * LENGTH_BITS & ((1U << LENGTH_BITS) - 1);
	return (struct utf16){.bytes = cursor_take(c, (length + 1) * sizeof(uint16_t)), .length = length};
}

bool clr_method_decode(struct cursor c, bool verbose, struct clr_method *ret)
{
	return clr_method_decode_measured(c, verbose, 0, ret);
}

// In each decoder, the fields after the check came with later versions, and read as zero where they are absent.

bool clr_method_decode_measured(struct cursor c, bool verbose, uint64_t lengths, struct clr_method *ret)
{
	ret->method_id = cursor_u64(&c);
	ret->module_id = cursor_u64(&c);
	ret->start = cursor_u64(&c);
	ret->size = cursor_u32(&c);
	ret->token = cursor_u32(&c);
	ret->flags = cursor_u32(&c);
	ret->type = verbose ? read_name(&c, lengths, 0) : (struct utf16){0};
	ret->name = verbose ? read_name(&c, lengths, 1) : (struct utf16){0};
	ret->signature = verbose ? read_name(&c, lengths, 2) : (struct utf16){0};
	if (c.overrun)
		return false;
	ret->instance = cursor_u16(&c);
	ret->native_version = cursor_u64(&c);
	return true;
}

bool clr_map_decode(struct cursor c, struct clr_map *ret)
{
	ret->method_id = cursor_u64(&c);
	ret->rejit_id = cursor_u64(&c);
	cursor_u8(&c); // The extent, which is always 0.
	ret->count = cursor_u16(&c);
	ret->il_offsets = cursor_take(&c, ret->count * sizeof(uint32_t));
	ret->native_offsets = cursor_take(&c, ret->count * sizeof(uint32_t));
	ret->instance = cursor_u16(&c);
	if (c.overrun)
		return false;
	ret->il_version = cursor_u64(&c);
	ret->has_il_version = !c.overrun;
	return true;
}

bool clr_module_decode(struct cursor c, struct clr_module *ret)
{
	ret->module_id = cursor_u64(&c);
	ret->assembly_id = cursor_u64(&c);
	ret->flags = cursor_u32(&c);
	cursor_u32(&c); // Reserved.
	ret->path = cursor_utf16(&c);
	cursor_utf16(&c); // The path of a native image.
	if (c.overrun)
		return false;
	ret->instance = cursor_u16(&c);
	ret->pdb_guid = cursor_take(&c, CLR_GUID_SIZE);
	ret->pdb_age = cursor_u32(&c);
	ret->pdb_path = cursor_utf16(&c);
	return true;
}

static bool read_assembly(struct cursor c, bool has_binding, struct clr_assembly *ret)
{
	ret->assembly_id = cursor_u64(&c);
	cursor_u64(&c); // The AppDomain.
	if (has_binding)
		cursor_u64(&c);
	ret->flags = cursor_u32(&c);
	ret->name = cursor_utf16(&c);
	ret->instance = has_binding ? cursor_u16(&c) : 0;
	return !c.overrun;
}

bool clr_assembly_decode(struct cursor c, struct clr_assembly *ret)
{
	// The one event whose version 1 put a field in the middle. Version 0 ends with the name, so is too
	// short.
	return read_assembly(c, true, ret) || read_assembly(c, false, ret);
}

bool clr_jitting_started_decode(struct cursor c, struct clr_jitting_started *ret)
{
	ret->method_id = cursor_u64(&c);
	cursor_u64(&c); // The module.
	cursor_u32(&c); // The token.
	ret->il_size = cursor_u32(&c);
	return !c.overrun;
}

bool clr_entry_point_decode(struct cursor c, struct clr_method *ret)
{
	*ret = (struct clr_method){.method_id = cursor_u64(&c)};
	ret->type = cursor_utf16(&c);
	ret->name = cursor_utf16(&c);
	ret->signature = cursor_utf16(&c);
	ret->start = cursor_u64(&c);
	ret->instance = cursor_u16(&c);
	return !c.overrun;
}

bool clr_stub_decode(struct cursor c, struct clr_stub *ret)
{
	cursor_u16(&c); // The instance.
	cursor_u64(&c); // The module.
	ret->method_id = cursor_u64(&c);
	cursor_u32(&c); // Flags.
	cursor_u32(&c); // The target's token.
	ret->target_type = cursor_utf16(&c);
	ret->target_name = cursor_utf16(&c);
	return !c.overrun;
}

bool clr_runtime_decode(struct cursor c, struct clr_runtime *ret)
{
	ret->instance = cursor_u16(&c);
	ret->sku = cursor_u16(&c);
	for (size_t i = 0; i < COUNT_OF(ret->library_version); i++)
		ret->library_version[i] = cursor_u16(&c);
	for (size_t i = 0; i < COUNT_OF(ret->vm_version); i++)
		ret->vm_version[i] = cursor_u16(&c);
	if (c.overrun)
		return false;
	cursor_u32(&c); // Startup flags.
	cursor_u8(&c);	// Startup mode.
	ret->command_line = cursor_utf16(&c);
	cursor_take(&c, CLR_GUID_SIZE);
	ret->path = cursor_utf16(&c);
	return true;
}

bool clr_process_decode(struct cursor c, struct clr_process *ret)
{
	ret->command_line = cursor_utf16(&c);
	if (c.overrun)
		return false;
	ret->os = cursor_utf16(&c);
	ret->arch = cursor_utf16(&c);
	return true;
}
