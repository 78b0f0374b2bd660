#include "parsers/image/metadata.h"

#include "base/hash.h"
#include "parsers/image/ecma.h"

enum {
	METHOD_CODE_TYPE_MASK = 0x3, // 0 is IL.
	METHOD_VIRTUAL = 0x40,
	// Both end the work on damaged tables.
	MAX_NESTING = 64,
	MAX_SIGNATURE_ELEMENTS = 1024,
};

static uint32_t method_cell(const struct metadata *md, uint32_t method, unsigned column)
{
	return token_table(method) == TABLE_METHOD_DEF ? metadata_cell(md, method, column) : 0;
}

const char *metadata_method_name(const struct metadata *md, uint32_t method)
{
	return metadata_string(md, method_cell(md, method, METHOD_NAME));
}

uint32_t metadata_method_owner(const struct metadata *md, uint32_t method)
{
	// With a MethodPtr table, a type's list of methods is not a range of MethodDef rows.
	if (!metadata_has(md, TABLE_METHOD_DEF, method) || metadata_row_count(md, TABLE_METHOD_PTR))
		return 0;
	uint32_t row = metadata_rows_below(md, TABLE_TYPE_DEF, TYPE_DEF_METHOD_LIST, token_row(method) + 1);
	return row ? token_of(TABLE_TYPE_DEF, row) : 0;
}

uint32_t metadata_method_rva(const struct metadata *md, uint32_t method)
{
	bool is_il = !(method_cell(md, method, METHOD_IMPL_FLAGS) & METHOD_CODE_TYPE_MASK);
	return is_il ? method_cell(md, method, METHOD_RVA) : 0;
}

static uint32_t enclosing_type(const struct metadata *md, uint32_t type)
{
	uint32_t nesting = metadata_find_row(md, TABLE_NESTED_CLASS, NESTED_CLASS_INNER, token_row(type));
	return token_of(TABLE_TYPE_DEF, metadata_cell(md, nesting, NESTED_CLASS_OUTER));
}

void metadata_type_name(const struct metadata *md, uint32_t type, struct writer *out)
{
	uint32_t chain[MAX_NESTING];
	size_t depth = 0;
	for (; depth < MAX_NESTING && metadata_has(md, TABLE_TYPE_DEF, type); type = enclosing_type(md, type))
		chain[depth++] = type;
	while (depth--) {
		const char *space = metadata_string(md, metadata_cell(md, chain[depth], TYPE_NAMESPACE));
		write_text(out, space);
		write_text(out, *space ? "." : "");
		write_text(out, metadata_string(md, metadata_cell(md, chain[depth], TYPE_NAME)));
		write_text(out, depth ? "+" : "");
	}
}

// An instance of a generic type has that type's name.
static const char *simple_type_name(const struct metadata *md, uint32_t type)
{
	if (token_table(type) == TABLE_TYPE_SPEC) {
		struct cursor c = metadata_blob(md, metadata_cell(md, type, TYPE_SPEC_SIGNATURE));
		if (cursor_u8(&c) != ELEMENT_GENERIC_INSTANCE)
			return "";
		cursor_u8(&c); // Class or value type.
		type = cursor_type_token(&c);
	}
	bool named = token_table(type) == TABLE_TYPE_DEF || token_table(type) == TABLE_TYPE_REF;
	return named ? metadata_string(md, metadata_cell(md, type, TYPE_NAME)) : "";
}

static uint64_t digest_with(uint64_t digest, uint64_t value)
{
	const uint64_t pair[] = {digest, value};
	return hash_bytes(pair, sizeof(pair));
}

// Two modules encode a signature alike but for its type tokens, so those count by name. The structure of the
// types does not matter to a digest.
static void digest_signature(const struct metadata *md, struct cursor c, struct method_identity *ret)
{
	uint8_t convention = cursor_u8(&c);
	uint64_t digest = convention & SIGNATURE_GENERIC ? cursor_compressed(&c) : 0;
	ret->has_this = convention & SIGNATURE_HAS_THIS;
	ret->parameter_count = cursor_compressed(&c);
	for (size_t i = 0; i < MAX_SIGNATURE_ELEMENTS && cursor_left(&c); i++) {
		uint32_t element = cursor_compressed(&c);
		digest = digest_with(digest, element);
		if (element == ELEMENT_TYPE_PARAMETER || element == ELEMENT_METHOD_PARAMETER) {
			digest = digest_with(digest, cursor_compressed(&c));
		} else if (element == ELEMENT_VALUE_TYPE || element == ELEMENT_CLASS ||
			   element == ELEMENT_REQUIRED_MODIFIER || element == ELEMENT_OPTIONAL_MODIFIER) {
			const char *name = simple_type_name(md, cursor_type_token(&c));
			digest = digest_with(digest, hash_bytes(name, strlen(name)));
		}
	}
	ret->signature = digest;
}

bool metadata_identify_method(const struct metadata *md, uint32_t token, struct method_identity *ret)
{
	if (token_table(token) == TABLE_METHOD_SPEC)
		token = metadata_cell(md, token, METHOD_SPEC_METHOD);
	uint32_t signature;
	if (metadata_has(md, TABLE_METHOD_DEF, token)) {
		ret->name = metadata_method_name(md, token);
		ret->type = simple_type_name(md, metadata_method_owner(md, token));
		ret->dispatch = method_cell(md, token, METHOD_FLAGS) & METHOD_VIRTUAL ? DISPATCH_VIRTUAL
										      : DISPATCH_DIRECT;
		signature = method_cell(md, token, METHOD_SIGNATURE);
	} else if (metadata_has(md, TABLE_MEMBER_REF, token)) {
		ret->name = metadata_string(md, metadata_cell(md, token, MEMBER_REF_NAME));
		ret->type = simple_type_name(md, metadata_cell(md, token, MEMBER_REF_OWNER));
		ret->dispatch = DISPATCH_UNKNOWN;
		signature = metadata_cell(md, token, MEMBER_REF_SIGNATURE);
	} else {
		return false;
	}
	digest_signature(md, metadata_blob(md, signature), ret);
	return true;
}
