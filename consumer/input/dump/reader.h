// Fills the tables from a dump, as schemas/dump.schema.json describes it. A dump is as untrusted as a trace, so
// whatever the tables promise their readers is checked here.
#pragma once

#include "consumer/input/dump/fields.h"
#include "consumer/tables/tables.h"

// How a record names its process and module. The lists may come in any order, so these are followed at the end.
struct reference {
	uint32_t process, pid;
	uint32_t module; // ILMAP_NONE for a stand-in.
	uint64_t module_id;
};

struct module_link {
	struct reference reference;
	const struct ilmap_module **target;
};

struct node_record {
	struct ilmap_inline_node node;
	struct ilmap_line line;
	uint32_t module;
	uint64_t module_id;
	bool has_module;
};

struct lines {
	struct ilmap_line *items;
	size_t count, capacity;
};

struct dump_reader {
	struct field_reader fields;
	struct ilmap *map;
	ARRAY(struct reference) module_processes; // By module.
	ARRAY(struct module_link) links;

	// The lists of the version that is being read.
	ARRAY(struct ilmap_entry) entries;
	struct lines lines, call_lines, row_lines;
	ARRAY(struct node_record) nodes;
	ARRAY(struct ilmap_inline_row) inline_rows;
	uint32_t last_row_end;
	const char *last_file;
};

static inline struct dump_reader *dump_reader_of(struct field_reader *fields)
{
	return CONTAINER_OF(fields, struct dump_reader, fields);
}

// Each takes one item of a list, and gives false for no memory.
bool dump_read_process(struct field_reader *fields);
bool dump_read_module(struct field_reader *fields);
bool dump_read_loss(struct field_reader *fields);
bool dump_read_diagnostic(struct field_reader *fields);
bool dump_read_version(struct field_reader *fields);
bool dump_read_entry_point(struct field_reader *fields);
field_function dump_read_trace;

// Turns the references into pointers.
struct ilmap_error *dump_link(struct dump_reader *reader);
