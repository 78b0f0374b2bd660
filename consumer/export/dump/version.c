#include "consumer/export/dump/version.h"

#include "base/json.h"
#include "consumer/tables/tables.h"

enum {
	// Enough for all keys, numbers and fixed words of a record, or of a row.
	FIELDS_ROOM = 512,
	ROW_ROOM = 96,
	TOKEN_DIGITS = 8,
};

static inline char *put_hex(char *out, uint64_t value, int min_digits)
{
	return FORMAT_LITERAL(format_hex(FORMAT_LITERAL(out, "\"0x"), value, min_digits), "\"");
}

static inline char *put_number(char *out, uint32_t number)
{
	return number == ILMAP_NONE ? FORMAT_LITERAL(out, "null") : format_unsigned(out, number);
}

static inline char *put_time(char *out, int64_t time)
{
	return time == ILMAP_NO_TIME ? FORMAT_LITERAL(out, "null") : format_signed(out, time);
}

static inline char *put_word(char *out, const char *word)
{
	if (!word)
		return FORMAT_LITERAL(out, "null");
	*out++ = '"';
	while (*word)
		*out++ = *word++;
	return FORMAT_LITERAL(out, "\"");
}

static inline void write_field(struct writer *w, const char *key, const char *text)
{
	write_text(w, key);
	write_json_string(w, text);
}

static void write_identity(struct writer *w, const struct ilmap_version *version)
{
	const struct ilmap_module *module = version->module;
	char *out = writer_room(w, FIELDS_ROOM);
	if (!out)
		return;
	out = put_number(FORMAT_LITERAL(out, "{\"process\":"), module->process->index);
	out = put_number(FORMAT_LITERAL(out, ",\"pid\":"), module->process->pid);
	out = put_hex(FORMAT_LITERAL(out, ",\"start\":"), version->start, 1);
	out = format_unsigned(FORMAT_LITERAL(out, ",\"size\":"), version->size);
	out = FORMAT_LITERAL(out, ",\"method_id\":");
	out = version->method_id ? put_hex(out, version->method_id, 1) : FORMAT_LITERAL(out, "null");
	out = put_number(FORMAT_LITERAL(out, ",\"module\":"), module->index);
	out = put_hex(FORMAT_LITERAL(out, ",\"module_id\":"), module->id, 1);
	out = put_hex(FORMAT_LITERAL(out, ",\"token\":"), version->token, TOKEN_DIGITS);
	writer_advance(w, out);
	write_field(w, ",\"type\":", version->type);
	write_field(w, ",\"name\":", version->name);
	write_field(w, ",\"signature\":", version->signature);
}

// Keys that most records would give as null or false are left out of them.
static char *put_optional_fields(char *out, const struct ilmap_version *version)
{
	if (!(version->flags & ILMAP_VERSION_LOAD_KNOWN))
		out = format_signed(FORMAT_LITERAL(out, ",\"seen_ns\":"), version->seen_ns);
	if (version->end != ILMAP_END_NONE)
		out = put_word(FORMAT_LITERAL(out, ",\"unload_reason\":"), ilmap_end_name(version->end));
	if (version->il_size != ILMAP_NONE)
		out = format_unsigned(FORMAT_LITERAL(out, ",\"il_size\":"), version->il_size);
	if (version->flags & ILMAP_VERSION_IN_RUNDOWN)
		out = FORMAT_LITERAL(out, ",\"in_rundown\":true");
	if (version->flags & ILMAP_VERSION_GENERIC)
		out = FORMAT_LITERAL(out, ",\"generic\":true");
	if (version->flags & ILMAP_VERSION_SHARED_GENERIC)
		out = FORMAT_LITERAL(out, ",\"shared_generic\":true");
	if (version->flags & ILMAP_VERSION_COLD)
		out = FORMAT_LITERAL(out, ",\"cold\":true");
	return out;
}

static void write_history(struct writer *w, const struct ilmap_version *version)
{
	char *out = writer_room(w, FIELDS_ROOM);
	if (!out)
		return;
	out = put_word(FORMAT_LITERAL(out, ",\"kind\":"), ilmap_kind_name(version->kind));
	out = put_word(FORMAT_LITERAL(out, ",\"tier\":"), ilmap_tier_name(version->tier));
	out = put_number(FORMAT_LITERAL(out, ",\"native_version\":"), version->native_version);
	out = put_number(FORMAT_LITERAL(out, ",\"il_version\":"), version->il_version);
	out = put_time(FORMAT_LITERAL(out, ",\"load_ns\":"),
		       version->flags & ILMAP_VERSION_LOAD_KNOWN ? version->seen_ns : ILMAP_NO_TIME);
	out = put_time(FORMAT_LITERAL(out, ",\"unload_ns\":"), version->unload_ns);
	writer_advance(w, put_optional_fields(out, version));
}

static void write_line(struct writer *w, const struct ilmap_line *line)
{
	write_field(w, ",\"file\":", line->file);
	write_text(w, ",\"line\":");
	if (!line->file) {
		write_text(w, "null");
		return;
	}
	write_unsigned(w, line->line);
	write_text(w, ",\"column\":");
	write_unsigned(w, line->column);
}

static inline char *put_row(char *out, struct ilmap_row row)
{
	out = format_unsigned(FORMAT_LITERAL(out, "{\"start\":"), row.start);
	out = format_unsigned(FORMAT_LITERAL(out, ",\"end\":"), row.end);
	return format_signed(FORMAT_LITERAL(out, ",\"il\":"), row.il);
}

// Each row is followed by a comma.
static void write_rows(struct writer *w, const struct ilmap_table *table, uint32_t code_size)
{
	char *out = writer_room(w, (size_t)table->count * ROW_ROOM);
	if (!out)
		return;
	const struct ilmap_table own = *table; // The stores below cannot alias a copy.
	for (size_t i = 0; i < own.count; i++)
		out = FORMAT_LITERAL(put_row(out, table_row(&own, code_size, i)), "},");
	writer_advance(w, out);
}

static void write_rows_with_lines(struct writer *w, const struct ilmap_table *table, uint32_t code_size,
				  const struct ilmap_code *code)
{
	for (size_t i = 0; i < table->count; i++) {
		char *out = writer_room(w, ROW_ROOM);
		if (!out)
			return;
		writer_advance(w, put_row(out, table_row(table, code_size, i)));
		struct ilmap_line line = {0};
		// It can only run out of memory.
		CLEANUP(error_destroyp)
		struct ilmap_error *err = code ? ilmap_code_entry_line(code, (uint32_t)i, &line) : NULL;
		w->failed |= err != NULL;
		write_line(w, code ? &line : &table->lines[i]);
		write_text(w, "},");
	}
}

// Ends a list whose items are each followed by a comma.
static void end_list(struct writer *w)
{
	if (!w->failed && w->bytes.items[w->bytes.count - 1] == ',')
		w->bytes.count--;
	write_text(w, "]");
}

static void write_map(struct writer *w, const struct ilmap_version *version, const struct ilmap_code *code)
{
	const struct ilmap_table *table = code ? code->table : version->table;
	if (!table) {
		write_text(w, ",\"map_status\":\"none\",\"map\":[]");
		return;
	}
	if (table->from_image)
		write_text(w, ",\"map_source\":\"image\"");
	if (table->capped)
		write_text(w, ",\"map_status\":\"capped\",\"map\":[");
	else
		write_text(w, ",\"map_status\":\"complete\",\"map\":[");
	if (code || table->lines)
		write_rows_with_lines(w, table, version->size, code);
	else
		write_rows(w, table, version->size);
	end_list(w);
}

// Ends a node or a row of an inline tree. `lines` may be NULL.
static void end_with_line(struct writer *w, const struct ilmap_line *lines, size_t index)
{
	if (lines && lines[index].file)
		write_line(w, &lines[index]);
	write_text(w, "},");
}

static void write_inline_row(struct writer *w, struct ilmap_inline_row row)
{
	char *out = writer_room(w, ROW_ROOM);
	if (!out)
		return;
	out = format_unsigned(FORMAT_LITERAL(out, "{\"start\":"), row.native);
	out = format_signed(FORMAT_LITERAL(out, ",\"il\":"), row.il);
	writer_advance(w, format_unsigned(FORMAT_LITERAL(out, ",\"node\":"), row.node));
}

static void write_inline_node(struct writer *w, const struct ilmap_inline_node *node)
{
	char *out = writer_room(w, FIELDS_ROOM);
	if (!out)
		return;
	out = put_hex(FORMAT_LITERAL(out, "{\"method_id\":"), node->method_id, 1);
	out = put_number(FORMAT_LITERAL(out, ",\"module\":"), node->module ? node->module->index : ILMAP_NONE);
	out = FORMAT_LITERAL(out, ",\"module_id\":");
	out = node->module ? put_hex(out, node->module->id, 1) : FORMAT_LITERAL(out, "null");
	out = FORMAT_LITERAL(out, ",\"token\":");
	out = node->token ? put_hex(out, node->token, TOKEN_DIGITS) : FORMAT_LITERAL(out, "null");
	out = put_number(FORMAT_LITERAL(out, ",\"parent\":"), node->parent);
	writer_advance(w, put_number(FORMAT_LITERAL(out, ",\"call_il\":"), node->call_il));
	write_field(w, ",\"type\":", node->type);
	write_field(w, ",\"name\":", node->name);
}

static void write_inlines(struct writer *w, const struct ilmap_inlines *inlines)
{
	write_text(w, ",\"inlines\":{\"nodes\":[");
	for (size_t i = 0; i < inlines->node_count; i++) {
		write_inline_node(w, &inlines->nodes[i]);
		end_with_line(w, inlines->call_lines, i);
	}
	end_list(w);
	write_text(w, ",\"rows\":[");
	for (size_t i = 0; i < inlines->row_count; i++) {
		write_inline_row(w, inlines->rows[i]);
		end_with_line(w, inlines->row_lines, i);
	}
	end_list(w);
	write_text(w, "}");
}

static void write_details(struct writer *w, const struct ilmap_version *version, const struct ilmap_code *code)
{
	struct ilmap_details details = version->details ? *version->details : (struct ilmap_details){0};
	if (code) {
		details.il_state = ilmap_il_state_name(code->il_state);
		details.no_table = code->no_table;
		details.inlines = code->inlines;
	}
	if (details.stub_target)
		write_field(w, ",\"stub_target\":", details.stub_target);
	if (details.il_state)
		write_field(w, ",\"il_state\":", details.il_state);
	if (details.no_table)
		write_field(w, ",\"no_map\":", details.no_table);
	if (details.inlines)
		write_inlines(w, details.inlines);
}

void dump_write_version(struct writer *w, const struct version_form *form, const struct ilmap_version *version,
			const struct ilmap_code *code)
{
	write_identity(w, version);
	write_history(w, version);
	if (form->standalone) {
		write_field(w, ",\"trace\":", form->trace_name);
		write_field(w, ",\"module_path\":", version->module->path);
		write_field(w, ",\"pdb_id\":", *version->module->pdb_id ? version->module->pdb_id : NULL);
		write_field(w, ",\"pdb_path\":", version->module->pdb_path);
	}
	write_map(w, version, code);
	if (version->details || code)
		write_details(w, version, code);
	write_text(w, "}");
}
