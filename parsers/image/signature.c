#include "parsers/image/signature.h"

#include "parsers/image/attributes.h"
#include "parsers/image/ecma.h"

enum {
	MAX_DEPTH = 64,
	MAX_SIMPLE_SIZE = 7, // Two elements, a token and a small count.
	MAX_RANK = 32,	     // The runtime's limit.
	// A few bytes of signature can stand for a long name, and many methods can share them.
	MAX_TEXT_SIZE = 16384,
};

enum spelling {
	SPELL_IL,    // value class System.Span`1<int32>
	SPELL_FULL,  // System.Span`1[System.Int32]
	SPELL_SHORT, // Span`1
};

static const struct {
	const char *il, *name;
} primitives[] = {
	[0x01] = {"void", "Void"},
	{"bool", "Boolean"},
	{"wchar", "Char"},
	{"int8", "SByte"},
	{"unsigned int8", "Byte"},
	{"int16", "Int16"},
	{"unsigned int16", "UInt16"},
	{"int32", "Int32"},
	{"unsigned int32", "UInt32"},
	{"int64", "Int64"},
	{"unsigned int64", "UInt64"},
	{"float32", "Single"},
	{"float64", "Double"},
	{"class System.String", "String"},
	[0x16] = {"refany", "TypedReference"},
	[0x18] = {"int", "IntPtr"},
	{"unsigned int", "UIntPtr"},
	[0x1c] = {"class System.Object", "Object"},
	[ELEMENT_CANON] = {"class System.__Canon", "__Canon"},
};

// One walk serves to skip a type and to spell it.
struct walk {
	struct cursor *c;
	struct writer *out; // NULL to skip.
	size_t limit;	    // Of `out`.
	enum spelling spelling;
	const struct metadata *md;
	const struct signature_assemblies *assemblies; // NULL in a dll's own signatures.
	uint32_t method;			       // Whose generic parameters SPELL_SHORT names.
	unsigned depth;
};

static void walk_type(struct walk w);

static void put(const struct walk *w, const char *text)
{
	if (w->out)
		write_text(w->out, text);
}

static struct walk silent(struct walk w)
{
	w.out = NULL;
	return w;
}

// A TypeRef's scope is the type that encloses it, if any.
static void put_type_name(const struct walk *w, uint32_t type, unsigned depth)
{
	if (!w->md || depth > MAX_DEPTH ||
	    !(metadata_has(w->md, TABLE_TYPE_DEF, type) || metadata_has(w->md, TABLE_TYPE_REF, type))) {
		cursor_fail(w->c);
		return;
	}
	if (w->spelling == SPELL_FULL && token_table(type) == TABLE_TYPE_DEF) {
		metadata_type_name(w->md, type, w->out);
		return;
	}
	uint32_t scope = w->spelling == SPELL_FULL ? metadata_cell(w->md, type, TYPE_REF_SCOPE) : 0;
	if (token_table(scope) == TABLE_TYPE_REF) {
		put_type_name(w, scope, depth + 1);
		put(w, "+");
	}
	const char *space = metadata_string(w->md, metadata_cell(w->md, type, TYPE_NAMESPACE));
	if (*space && w->spelling != SPELL_SHORT) {
		put(w, space);
		put(w, ".");
	}
	put(w, metadata_string(w->md, metadata_cell(w->md, type, TYPE_NAME)));
}

static void walk_token(const struct walk *w, const char *il_prefix)
{
	uint32_t type = cursor_type_token(w->c);
	if (!w->out)
		return;
	put(w, w->spelling == SPELL_IL ? il_prefix : "");
	put_type_name(w, type, 0);
}

static void walk_list(const struct walk *w, uint32_t count, const char *open, const char *close)
{
	put(w, open);
	for (uint32_t i = 0; i < count && !w->c->overrun; i++) {
		put(w, i ? "," : "");
		walk_type(*w);
	}
	put(w, close);
}

// Gives the number of parameters, and leaves the cursor at the return type.
static uint32_t walk_method_header(const struct walk *w, uint32_t *generic_count)
{
	uint8_t flags = cursor_u8(w->c);
	put(w, flags & SIGNATURE_HAS_THIS ? "instance " : "");
	put(w, flags & SIGNATURE_GENERIC ? "generic " : "");
	*generic_count = flags & SIGNATURE_GENERIC ? cursor_compressed(w->c) : 0;
	return cursor_compressed(w->c);
}

static void walk_method(const struct walk *w, const char *open)
{
	uint32_t generic_count, count = walk_method_header(w, &generic_count);
	walk_type(*w);
	walk_list(w, count, open, ")");
}

static void walk_array_shape(const struct walk *w)
{
	uint32_t rank = cursor_compressed(w->c);
	for (int list = 0; list < 2; list++) // The sizes, then the lower bounds.
		for (uint32_t count = cursor_compressed(w->c); count && !w->c->overrun; count--)
			cursor_compressed(w->c);
	put(w, rank == 1 && w->spelling != SPELL_IL ? "[*" : "[");
	for (uint32_t i = 1; i < MIN_OF(rank, MAX_RANK); i++)
		put(w, ",");
	put(w, "]");
}

static const char *generic_parameter_name(const struct metadata *md, uint32_t owner, uint32_t number)
{
	// One owner's rows ascend by number.
	uint32_t first = metadata_find_coded(md, TABLE_GENERIC_PARAM, GENERIC_PARAM_OWNER, owner);
	uint32_t row = first ? token_of(TABLE_GENERIC_PARAM, token_row(first) + number) : 0;
	bool fits = row && metadata_cell(md, row, GENERIC_PARAM_OWNER) == owner;
	return fits ? metadata_string(md, metadata_cell(md, row, GENERIC_PARAM_NAME)) : "";
}

static void walk_generic_parameter(const struct walk *w, bool of_method)
{
	uint32_t number = cursor_compressed(w->c);
	if (w->out && w->spelling == SPELL_SHORT)
		put(w, generic_parameter_name(
			       w->md, of_method ? w->method : metadata_method_owner(w->md, w->method), number));
	else if (w->out)
		write_format(w->out, "%s%u", of_method ? "!!" : "!", number);
}

static void walk_type_arguments(struct walk w)
{
	bool il = w.spelling == SPELL_IL;
	if (w.spelling == SPELL_SHORT)
		w = silent(w);
	walk_list(&w, cursor_compressed(w.c), il ? "<" : "[", il ? ">" : "]");
}

static bool is_primitive(uint8_t element)
{
	return element < COUNT_OF(primitives) && primitives[element].name;
}

static void walk_primitive(const struct walk *w, uint8_t element)
{
	if (!is_primitive(element)) {
		cursor_fail(w->c);
		return;
	}
	put(w, w->spelling == SPELL_FULL ? "System." : "");
	put(w, w->spelling == SPELL_IL ? primitives[element].il : primitives[element].name);
}

static bool take_element(struct cursor *c, enum element_type element)
{
	return cursor_left(c) && *c->pos == element && cursor_take(c, 1);
}

// The assembly counts for the generic type, but not for its arguments.
static void walk_in_assembly(struct walk w)
{
	struct walk inner = w;
	uint32_t assembly = cursor_compressed(w.c);
	if (w.out)
		inner.md = w.assemblies ? w.assemblies->find(w.assemblies->context, assembly) : NULL;
	bool generic = take_element(w.c, ELEMENT_GENERIC_INSTANCE);
	walk_type(inner);
	if (generic)
		walk_type_arguments(w);
}

static void walk_type(struct walk w)
{
	if (++w.depth > MAX_DEPTH || (w.out && w.out->bytes.count > w.limit))
		cursor_fail(w.c);
	uint8_t element = cursor_u8(w.c);
	switch (element) {
	case ELEMENT_POINTER:
	case ELEMENT_BY_REFERENCE:
	case ELEMENT_VECTOR:
		walk_type(w);
		put(&w, element == ELEMENT_POINTER ? "*" : element == ELEMENT_VECTOR ? "[]" : "&");
		break;
	case ELEMENT_VALUE_TYPE:
	case ELEMENT_CLASS:
		walk_token(&w, element == ELEMENT_CLASS ? "class " : "value class ");
		break;
	case ELEMENT_TYPE_PARAMETER:
	case ELEMENT_METHOD_PARAMETER:
	case ELEMENT_TYPE_VARIABLE:
		walk_generic_parameter(&w, element == ELEMENT_METHOD_PARAMETER);
		break;
	case ELEMENT_ARRAY:
		walk_type(w);
		walk_array_shape(&w);
		break;
	case ELEMENT_GENERIC_INSTANCE:
		walk_type(w);
		walk_type_arguments(w);
		break;
	case ELEMENT_FUNCTION_POINTER: // Reflection gives it an empty name.
		w = w.spelling == SPELL_IL ? w : silent(w);
		put(&w, "fnptr ");
		walk_method(&w, "(");
		break;
	case ELEMENT_REQUIRED_MODIFIER:
	case ELEMENT_OPTIONAL_MODIFIER: {
		struct walk modifier = w.spelling == SPELL_IL ? w : silent(w);
		walk_token(&modifier,
			   element == ELEMENT_REQUIRED_MODIFIER ? "required_modifier " : "optional_modifier ");
		put(&modifier, " ");
		walk_type(w);
		break;
	}
	case ELEMENT_NATIVE_VALUE_TYPE:
		walk_type(w);
		break;
	case ELEMENT_IN_ASSEMBLY:
		walk_in_assembly(w);
		break;
	default:
		walk_primitive(&w, element);
	}
}

// The first byte gives the length.
static inline const uint8_t *skip_compressed(const uint8_t *pos)
{
	return pos + (*pos < 0x80 ? 1 : *pos < 0xc0 ? 2 : 4);
}

// Opening CoreLib's image skips half a megabyte of types, so the common ones do not take the general walk.
void signature_skip_types(struct cursor *c, uint64_t count)
{
	const uint8_t *pos = c->pos;
	for (; count && !c->overrun; count--) {
		uint8_t element = (size_t)(c->end - pos) > MAX_SIMPLE_SIZE ? *pos : 0;
		if (element == ELEMENT_CLASS || element == ELEMENT_VALUE_TYPE) {
			pos = skip_compressed(pos + 1);
		} else if (element == ELEMENT_GENERIC_INSTANCE &&
			   (pos[1] == ELEMENT_CLASS || pos[1] == ELEMENT_VALUE_TYPE) &&
			   *skip_compressed(pos + 2) < 0x80) {
			pos = skip_compressed(pos + 2);
			count += *pos++;
		} else if (element == ELEMENT_IN_ASSEMBLY) {
			pos = skip_compressed(pos + 1);
			count++;
		} else if (is_primitive(element)) {
			pos++;
		} else {
			c->pos = pos;
			walk_type((struct walk){.c = c});
			pos = c->pos;
		}
	}
	c->pos = pos;
}

static struct walk walk_over(struct cursor *c, const struct metadata *md, enum spelling spelling,
			     struct writer *out)
{
	return (struct walk){
		.c = c, .out = out, .limit = out->bytes.count + MAX_TEXT_SIZE, .spelling = spelling, .md = md};
}

static struct cursor method_signature(const struct metadata *md, uint32_t method)
{
	return metadata_blob(md, metadata_cell(md, method, METHOD_SIGNATURE));
}

bool signature_write_as_event(const struct metadata *md, uint32_t method, struct writer *out)
{
	struct cursor c = method_signature(md, method);
	struct walk w = walk_over(&c, md, SPELL_IL, out);
	walk_method(&w, "  (");
	return !c.overrun;
}

// A method's Param rows ascend by position, where 0 is the return value, and may leave some out.
static void put_parameter_name(const struct walk *w, uint32_t position, uint32_t *row, uint32_t end)
{
	for (; *row < end; ++*row) {
		uint32_t parameter = token_of(TABLE_PARAM, *row);
		uint32_t found = metadata_cell(w->md, parameter, PARAM_SEQUENCE);
		if (found > position)
			return;
		if (found == position) {
			put(w, " ");
			put(w, metadata_string(w->md, metadata_cell(w->md, parameter, PARAM_NAME)));
			return;
		}
	}
}

bool signature_write_as_stack_trace(const struct metadata *md, uint32_t method, struct writer *out)
{
	struct cursor c = method_signature(md, method);
	struct walk w = walk_over(&c, md, SPELL_SHORT, out);
	w.method = method;
	const struct walk skipping = silent(w);
	uint32_t generic_count, count = walk_method_header(&skipping, &generic_count);
	walk_type(skipping);
	for (uint32_t i = 0; i < generic_count && out->bytes.count <= w.limit; i++) {
		put(&w, i ? "," : "[");
		put(&w, generic_parameter_name(md, method, i));
	}
	put(&w, generic_count ? "](" : "(");

	uint32_t row = metadata_cell(md, method, METHOD_PARAM_LIST),
		 end = metadata_row_count(md, TABLE_PARAM) + 1;
	if (metadata_has(md, TABLE_METHOD_DEF, method + 1))
		end = MIN_OF(end, metadata_cell(md, method + 1, METHOD_PARAM_LIST));
	for (uint32_t i = 0; i < count && !c.overrun; i++) {
		put(&w, i ? ", " : "");
		walk_type(w);
		put_parameter_name(&w, i + 1, &row, end);
	}
	put(&w, ")");
	return !c.overrun;
}

bool signature_write_type_arguments(struct cursor type, uint32_t assembly,
				    const struct signature_assemblies *assemblies, struct writer *out)
{
	if (take_element(&type, ELEMENT_IN_ASSEMBLY))
		cursor_compressed(&type);
	if (take_element(&type, ELEMENT_GENERIC_INSTANCE)) {
		struct walk w =
			walk_over(&type, assemblies->find(assemblies->context, assembly), SPELL_FULL, out);
		w.assemblies = assemblies;
		signature_skip_types(&type, 1);
		walk_type_arguments(w);
	}
	return !type.overrun;
}
