#include "consumer/export/native/unit.h"

#include "base/hash.h"
#include "consumer/export/native/dwarf_format.h"
#include "consumer/export/native/names.h"

enum abbreviation {
	END_OF_CHILDREN,
	UNIT,
	METHOD,
	ORIGIN,
	INLINED,
	INLINED_AT_UNKNOWN_PLACE,
};

#define RANGE DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data4
#define NAME DW_AT_name, DW_FORM_string
#define ORIGIN_REFERENCE DW_AT_abstract_origin, DW_FORM_ref4

// clang-format off
static const uint8_t abbreviations[] = {
	UNIT, DW_TAG_compile_unit, DW_CHILDREN_yes, DW_AT_stmt_list, DW_FORM_sec_offset, DW_AT_low_pc, DW_FORM_addr,
		DW_AT_high_pc, DW_FORM_data8, DW_AT_language, DW_FORM_data1, NAME, DW_AT_comp_dir, DW_FORM_string,
		DW_AT_producer, DW_FORM_string, 0, 0,
	METHOD, DW_TAG_subprogram, DW_CHILDREN_yes, NAME, DW_AT_external, DW_FORM_flag_present, RANGE, 0, 0,
	ORIGIN, DW_TAG_subprogram, DW_CHILDREN_no, NAME, DW_AT_inline, DW_FORM_data1, 0, 0,
	INLINED, DW_TAG_inlined_subroutine, DW_CHILDREN_yes, ORIGIN_REFERENCE, RANGE, DW_AT_call_file, DW_FORM_udata,
		DW_AT_call_line, DW_FORM_udata, DW_AT_call_column, DW_FORM_udata, 0, 0,
	INLINED_AT_UNKNOWN_PLACE, DW_TAG_inlined_subroutine, DW_CHILDREN_yes, ORIGIN_REFERENCE, RANGE, 0, 0,
	0,
};
// clang-format on

enum {
	LINES_OFFSET = 12, // Of the unit's DW_AT_stmt_list, which its range follows.
	RANGE_OFFSET = LINES_OFFSET + sizeof(uint32_t),
	ARANGES_VERSION = 2,
};

// The entry that gives an inlined method its name.
struct origin {
	struct origin_key {
		const char *type, *name;
		const struct ilmap_module *module;
		uint64_t token; // Above 32 bits for lost frames.
	} key;
	uint32_t offset;
	UT_hash_handle hh;
};

void write_abbreviations(struct writer *out)
{
	write_bytes(out, abbreviations, sizeof(abbreviations));
}

static void write_string(struct writer *out, const char *text)
{
	write_bytes(out, text, strlen(text) + 1);
}

void unit_begin(struct unit *unit, uint64_t start, uint64_t end)
{
	struct writer *out = &unit->info;
	length_begin(out);
	write_u16(out, DWARF_VERSION);
	write_u32(out, 0); // All units share the abbreviations.
	write_u8(out, ADDRESS_SIZE);
	write_u8(out, UNIT);
	write_u32(out, 0);
	write_u64(out, start);
	write_u64(out, end - start);
	// As C++ or C#, gdb appends "(void)" to names and addr2line misnames inline frames.
	write_u8(out, DW_LANG_C99);
	write_string(out, "<managed code>");
	write_string(out, ""); // Without a folder, eu-addr2line puts "(null)" before relative paths.
	write_string(out, "ilmap " ILMAP_RELEASE);
}

static struct origin_key origin_key(const struct ilmap_frame *frame)
{
	return frame ? (struct origin_key){frame->type, frame->name, frame->module, frame->token}
		     : (struct origin_key){.token = UINT64_MAX};
}

static void declare_origin(struct unit *unit, const struct ilmap_frame *frame)
{
	if (HASH_GET(unit->origins, origin_key(frame)))
		return;
	struct origin *origin = ARENA_NEW(&unit->arena, struct origin, 1);
	if (origin) {
		*origin = (struct origin){.key = origin_key(frame), .offset = (uint32_t)unit->info.bytes.count};
		HASH_ADD(hh, unit->origins, key, sizeof(origin->key), origin);
	}
	unit->info.failed |= !origin || !HASH_ADDED(origin);
	write_u8(&unit->info, ORIGIN);
	if (frame)
		write_inlined_name(&unit->info, frame);
	else
		write_text(&unit->info, "[lost inline frames]");
	write_u8(&unit->info, '\0');
	write_u8(&unit->info, DW_INL_inlined);
}

// Origins are children of the unit, so they go before the method that refers to them.
static void declare_origins(struct unit *unit, const struct ilmap_code *code)
{
	for (uint32_t index = 0; index < code->span_count; index++) {
		const struct ilmap_span *span = &code->spans[index];
		for (uint32_t i = 0; i + 1 < span->frame_count; i++) {
			declare_origin(unit, &span->frames[i]);
			if (span->frames[i].gap)
				declare_origin(unit, NULL);
		}
	}
}

static void list_scopes(struct unit *unit, const struct ilmap_span *span)
{
	unit->wanted.count = 0;
	for (uint32_t i = span->frame_count - 1; i > 0; i--) {
		const struct ilmap_frame *caller = &span->frames[i], *callee = caller - 1;
		struct scope scope = {.call = line_table_position(&unit->lines, caller),
				      .call_il = caller->il_offset};
		if (callee->gap) {
			unit->info.failed |= !ARRAY_PUSH(&unit->wanted, scope);
			scope = (struct scope){0};
		}
		scope.frame = callee;
		unit->info.failed |= !ARRAY_PUSH(&unit->wanted, scope);
	}
}

static bool same_call(const struct scope *a, const struct scope *b)
{
	struct origin_key keys[] = {origin_key(a->frame), origin_key(b->frame)};
	return a->call_il == b->call_il && memcmp(&a->call, &b->call, sizeof(a->call)) == 0 &&
	       memcmp(&keys[0], &keys[1], sizeof(keys[0])) == 0;
}

static void open_scope(struct unit *unit, struct scope scope, uint64_t address, uint32_t start)
{
	struct writer *out = &unit->info;
	const struct origin *origin = HASH_GET(unit->origins, origin_key(scope.frame));
	write_u8(out, scope.call.file ? INLINED : INLINED_AT_UNKNOWN_PLACE);
	write_u32(out, origin ? origin->offset : 0);
	write_u64(out, address + start);
	scope.start = start;
	scope.size_offset = out->bytes.count;
	write_u32(out, 0);
	if (scope.call.file) {
		write_varint(out, scope.call.file);
		write_varint(out, scope.call.line);
		write_varint(out, scope.call.column);
	}
	out->failed |= !ARRAY_PUSH(&unit->open, scope);
}

static void close_scopes(struct unit *unit, size_t kept, uint32_t end)
{
	for (; unit->open.count > kept; unit->open.count--) {
		const struct scope *scope = &unit->open.items[unit->open.count - 1];
		patch_u32(&unit->info, scope->size_offset, end - scope->start);
		write_u8(&unit->info, END_OF_CHILDREN);
	}
}

// An inlined call whose code lies in several places gets an entry for each.
static void add_span(struct unit *unit, uint64_t address, const struct ilmap_span *span)
{
	list_scopes(unit, span);
	size_t kept = 0;
	while (kept < unit->open.count && kept < unit->wanted.count &&
	       same_call(&unit->open.items[kept], &unit->wanted.items[kept]))
		kept++;
	close_scopes(unit, kept, span->start);
	for (size_t i = kept; i < unit->wanted.count; i++)
		open_scope(unit, unit->wanted.items[i], address, span->start);
	line_table_add(&unit->lines, address + span->start, address + span->end,
		       line_table_position(&unit->lines, span->frames));
}

bool unit_add_method(struct unit *unit, const char *name, uint64_t address, uint64_t size,
		     const struct ilmap_code *code)
{
	declare_origins(unit, code);
	write_u8(&unit->info, METHOD);
	write_string(&unit->info, name);
	write_u64(&unit->info, address);
	write_u32(&unit->info, (uint32_t)size);
	unit->lines.has_source = false;
	for (uint32_t i = 0; i < code->span_count; i++)
		add_span(unit, address, &code->spans[i]);
	close_scopes(unit, 0, (uint32_t)size);
	write_u8(&unit->info, END_OF_CHILDREN);
	return unit->lines.has_source;
}

static void write_range(struct writer *out, size_t unit_offset, const uint8_t *range)
{
	size_t start = length_begin(out);
	write_u16(out, ARANGES_VERSION);
	write_u32(out, (uint32_t)unit_offset);
	write_u8(out, ADDRESS_SIZE);
	write_zeros(out, 5); // No segments; padding to the size of a range.
	write_bytes(out, range, 2 * ADDRESS_SIZE);
	write_zeros(out, 2 * ADDRESS_SIZE);
	length_end(out, start);
}

void unit_finish(struct unit *unit, struct writer *info, struct writer *lines, struct writer *ranges)
{
	write_u8(&unit->info, END_OF_CHILDREN);
	length_end(&unit->info, sizeof(uint32_t));
	patch_u32(&unit->info, LINES_OFFSET, (uint32_t)lines->bytes.count);
	if (!unit->info.failed)
		write_range(ranges, info->bytes.count, unit->info.bytes.items + RANGE_OFFSET);
	writer_move(info, &unit->info);
	line_table_finish(&unit->lines, lines);
	HASH_CLEAR(hh, unit->origins);
	arena_deinit(&unit->arena);
}

void unit_deinit(struct unit *unit)
{
	writer_deinit(&unit->info);
	line_table_deinit(&unit->lines);
	HASH_CLEAR(hh, unit->origins);
	arena_deinit(&unit->arena);
	array_deinit(&unit->open);
	array_deinit(&unit->wanted);
}
