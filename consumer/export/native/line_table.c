#include "consumer/export/native/line_table.h"

#include "base/hash.h"
#include "consumer/export/native/dwarf_format.h"
#include "consumer/export/native/names.h"

enum {
	LINE_BASE = -3,
	LINE_RANGE = 8,
	IL_DIGITS = 4,
};

// How many operands each standard opcode has.
static const uint8_t operand_counts[] = {0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1};
enum {
	OPCODE_BASE = sizeof(operand_counts) + 1,
	MAX_SPECIAL_ADVANCE = (UINT8_MAX - OPCODE_BASE - (LINE_RANGE - 1)) / LINE_RANGE,
};

struct line_file {
	struct file_key {
		const char *path; // The resolver gives one pointer for each document.
		uint64_t il_offset;
	} key;
	uint32_t number;
	UT_hash_handle hh;
};

static struct line_file *add_file(struct line_table *table, struct file_key key)
{
	struct line_file *file = ARENA_NEW(&table->arena, struct line_file, 1);
	if (file) {
		*file = (struct line_file){.key = key, .number = HASH_COUNT(table->files) + 1};
		HASH_ADD(hh, table->files, key, sizeof(key), file);
	}
	if (!file || !HASH_ADDED(file)) {
		table->program.failed = true;
		return NULL;
	}
	if (key.path) {
		write_symbol_text(&table->file_names, key.path);
	} else {
		write_text(&table->file_names, "IL_");
		write_hex(&table->file_names, key.il_offset, IL_DIGITS);
	}
	write_zeros(&table->file_names, 4); // The terminator; no folder, time or size.
	return file;
}

static uint32_t file_number(struct line_table *table, struct file_key key)
{
	struct line_file *file = table->last_file;
	if (!file || file->key.path != key.path || file->key.il_offset != key.il_offset)
		file = HASH_GET(table->files, key);
	table->last_file = file ? file : add_file(table, key);
	return table->last_file ? table->last_file->number : 0;
}

struct position line_table_position(struct line_table *table, const struct ilmap_frame *frame)
{
	const struct ilmap_line *line = &frame->line;
	if (line->file && *line->file && line->line) {
		table->has_source = true;
		return (struct position){file_number(table, (struct file_key){.path = line->file}), line->line,
					 line->column};
	}
	if (frame->il_offset == ILMAP_NONE)
		return (struct position){0};
	return (struct position){file_number(table, (struct file_key){.il_offset = frame->il_offset}), 1, 0};
}

static void write_operation(struct writer *out, uint8_t opcode, uint64_t operand)
{
	write_u8(out, opcode);
	write_varint(out, operand);
}

static void write_extended(struct writer *out, uint8_t opcode, size_t operand_size)
{
	write_operation(out, 0, operand_size + 1);
	write_u8(out, opcode);
}

static void end_sequence(struct line_table *table)
{
	if (!table->position.file)
		return;
	write_operation(&table->program, DW_LNS_advance_pc, table->end - table->address);
	write_extended(&table->program, DW_LNE_end_sequence, 0);
	table->position.file = 0;
}

static void write_row(struct line_table *table, uint64_t address, struct position to)
{
	struct writer *out = &table->program;
	if (to.file != table->position.file)
		write_operation(out, DW_LNS_set_file, to.file);
	if (to.column != table->position.column)
		write_operation(out, DW_LNS_set_column, to.column);
	int64_t lines = (int64_t)to.line - table->position.line;
	if (lines < LINE_BASE || lines >= LINE_BASE + LINE_RANGE) {
		write_u8(out, DW_LNS_advance_line);
		write_signed_varint(out, lines);
		lines = 0;
	}
	uint64_t advance = address - table->address;
	if (advance > MAX_SPECIAL_ADVANCE) {
		write_operation(out, DW_LNS_advance_pc, advance);
		advance = 0;
	}
	write_u8(out, (uint8_t)(OPCODE_BASE + (uint64_t)(lines - LINE_BASE) + advance * LINE_RANGE));
	table->position = to;
	table->address = address;
}

// Code without a position lies between two sequences: a row with line 0 would inherit the line before it in
// gdb.
void line_table_add(struct line_table *table, uint64_t start, uint64_t end, struct position position)
{
	if (start != table->end || !position.file)
		end_sequence(table);
	if (!position.file)
		return;
	if (!table->position.file) {
		write_extended(&table->program, DW_LNE_set_address, sizeof(start));
		write_u64(&table->program, start);
		table->position = (struct position){.file = 1, .line = 1};
		table->address = start;
		write_row(table, start, position);
	} else if (memcmp(&position, &table->position, sizeof(position)) != 0) {
		write_row(table, start, position);
	}
	table->end = end;
}

void line_table_finish(struct line_table *table, struct writer *out)
{
	end_sequence(table);
	size_t unit = length_begin(out);
	write_u16(out, DWARF_VERSION);
	size_t header = length_begin(out);
	// One byte and one operation to an instruction, and every row is a statement.
	write_bytes(out, (const uint8_t[]){1, 1, 1, (uint8_t)LINE_BASE, LINE_RANGE, OPCODE_BASE}, 6);
	write_bytes(out, operand_counts, sizeof(operand_counts));
	write_u8(out, 0); // No folders.
	writer_move(out, &table->file_names);
	write_u8(out, 0);
	length_end(out, header);
	writer_move(out, &table->program);
	length_end(out, unit);
	HASH_CLEAR(hh, table->files);
	arena_deinit(&table->arena);
	table->last_file = NULL;
}

void line_table_deinit(struct line_table *table)
{
	HASH_CLEAR(hh, table->files);
	arena_deinit(&table->arena);
	writer_deinit(&table->file_names);
	writer_deinit(&table->program);
}
