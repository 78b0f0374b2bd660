#include "parsers/image/attributes.h"

#include "parsers/image/ecma.h"

enum {
	ATTRIBUTE_PROLOG = 1
};

uint32_t metadata_find_coded(const struct metadata *md, enum metadata_table table, unsigned column,
			     uint32_t token)
{
	// A coded index has the row above the table's tag, so the rows of several tables are interleaved.
	size_t below = PARTITION_POINT(i, metadata_row_count(md, table),
				       token_row(metadata_cell(md, token_of(table, (uint32_t)i + 1), column)) <
					       token_row(token));
	for (uint32_t row = token_of(table, (uint32_t)below + 1); metadata_has(md, table, row); row++) {
		uint32_t cell = metadata_cell(md, row, column);
		if (cell == token)
			return row;
		if (token_row(cell) != token_row(token))
			break;
	}
	return 0;
}

// Gives the CustomAttribute row, or 0.
static uint32_t find_attribute(const struct metadata *md, uint32_t parent, const char *type)
{
	uint32_t row = metadata_find_coded(md, TABLE_CUSTOM_ATTRIBUTE, ATTRIBUTE_PARENT, parent);
	for (; row && metadata_cell(md, row, ATTRIBUTE_PARENT) == parent; row++) {
		struct method_identity constructor;
		if (metadata_identify_method(md, metadata_cell(md, row, ATTRIBUTE_CONSTRUCTOR), &constructor) &&
		    strcmp(constructor.type, type) == 0)
			return row;
	}
	return 0;
}

bool metadata_is_reference_assembly(const struct metadata *md)
{
	return find_attribute(md, token_of(TABLE_ASSEMBLY, 1), "ReferenceAssemblyAttribute");
}

// A serialised type name has a backslash before each comma, bracket and the like that is part of a name.
static bool equals_unescaped(struct cursor name, const struct bytes *plain)
{
	for (size_t i = 0; i < plain->count; i++) {
		uint8_t byte = cursor_u8(&name);
		if ((byte == '\\' ? cursor_u8(&name) : byte) != plain->items[i])
			return false;
	}
	return !name.overrun && !cursor_left(&name);
}

// The attribute's one argument names a type that is nested in the method's own.
static uint32_t named_type(const struct metadata *md, uint32_t attribute, uint32_t outer,
			   struct writer *scratch)
{
	struct cursor value = metadata_blob(md, metadata_cell(md, attribute, ATTRIBUTE_VALUE));
	if (cursor_u16(&value) != ATTRIBUTE_PROLOG)
		return 0;
	uint32_t length = cursor_compressed(&value);
	struct cursor name = cursor_split(&value, length);
	for (uint32_t row = token_of(TABLE_NESTED_CLASS, 1); metadata_has(md, TABLE_NESTED_CLASS, row); row++) {
		if (metadata_cell(md, row, NESTED_CLASS_OUTER) != token_row(outer))
			continue;
		uint32_t type = token_of(TABLE_TYPE_DEF, metadata_cell(md, row, NESTED_CLASS_INNER));
		scratch->bytes.count = 0;
		metadata_type_name(md, type, scratch);
		if (equals_unescaped(name, &scratch->bytes))
			return type;
	}
	return 0;
}

enum state_machine_kind metadata_state_machine(const struct metadata *md, uint32_t method,
					       struct writer *scratch, uint32_t *type)
{
	static const struct {
		const char *attribute;
		enum state_machine_kind kind;
	} kinds[] = {
		{"AsyncStateMachineAttribute", STATE_MACHINE_ASYNC},
		{"IteratorStateMachineAttribute", STATE_MACHINE_ITERATOR},
		{"AsyncIteratorStateMachineAttribute", STATE_MACHINE_ITERATOR},
	};
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		uint32_t attribute = find_attribute(md, method, kinds[i].attribute);
		if (attribute) {
			*type = named_type(md, attribute, metadata_method_owner(md, method), scratch);
			return kinds[i].kind;
		}
	}
	*type = 0;
	return STATE_MACHINE_NONE;
}

void metadata_methods_of(const struct metadata *md, uint32_t type, uint32_t *first, uint32_t *end)
{
	uint32_t end_row = metadata_row_count(md, TABLE_METHOD_DEF) + 1;
	if (metadata_has(md, TABLE_TYPE_DEF, type + 1))
		end_row = MIN_OF(end_row, metadata_cell(md, type + 1, TYPE_DEF_METHOD_LIST));
	*first = token_of(TABLE_METHOD_DEF, metadata_cell(md, type, TYPE_DEF_METHOD_LIST));
	*end = metadata_has(md, TABLE_METHOD_DEF, *first) ? token_of(TABLE_METHOD_DEF, end_row) : *first;
}

const uint8_t *metadata_mvid(const struct metadata *md)
{
	return metadata_guid(md, metadata_cell(md, token_of(TABLE_MODULE, 1), MODULE_MVID));
}
