#include "mono/names.h"

#include <mono/metadata/debug-helpers.h>
#include <mono/metadata/loader.h>
#include <mono/utils/mono-publib.h>

#include "base/text.h"
#include "parsers/clr/events.h"

DEFINE_GUARD(char, mono_free)

// Mono calls the argument of code that all reference types share "T_REF", after the parameter.
static void write_type_name(struct writer *out, const char *name, size_t length, uint32_t *flags)
{
	static const char suffix[] = "_REF";
	for (const char *end = name + length, *start = name; name < end;) {
		size_t word = MIN_OF(strcspn(name, "[],"), (size_t)(end - name));
		bool shared = name > start && word > strlen(suffix) && !memchr(name, '.', word) &&
			      text_starts_with(name + word - strlen(suffix), suffix);
		if (shared)
			write_text(out, "System.__Canon");
		else
			write_bytes(out, name, word);
		*flags |= shared ? CLR_METHOD_SHARED_GENERIC : 0;
		name += word;
		if (name < end)
			write_bytes(out, name++, 1);
	}
}

static const char *const primitives[] = {
	[MONO_TYPE_VOID] = "void",	   [MONO_TYPE_BOOLEAN] = "bool",
	[MONO_TYPE_CHAR] = "wchar",	   [MONO_TYPE_I1] = "int8",
	[MONO_TYPE_U1] = "unsigned int8",  [MONO_TYPE_I2] = "int16",
	[MONO_TYPE_U2] = "unsigned int16", [MONO_TYPE_I4] = "int32",
	[MONO_TYPE_U4] = "unsigned int32", [MONO_TYPE_I8] = "int64",
	[MONO_TYPE_U8] = "unsigned int64", [MONO_TYPE_R4] = "float32",
	[MONO_TYPE_R8] = "float64",	   [MONO_TYPE_I] = "int",
	[MONO_TYPE_U] = "unsigned int",
};

static void write_signature_type(struct writer *out, MonoType *type)
{
	size_t kind = (size_t)mono_type_get_type(type);
	if (kind < COUNT_OF(primitives) && primitives[kind]) {
		write_text(out, primitives[kind]);
	} else if (kind == MONO_TYPE_SZARRAY) {
		MonoClass *element = mono_class_get_element_class(mono_class_from_mono_type(type));
		write_signature_type(out, mono_class_get_type(element));
		write_text(out, "[]");
	} else if (kind == MONO_TYPE_PTR) {
		write_signature_type(out, mono_type_get_ptr_type(type));
		write_text(out, "*");
	} else {
		MonoClass *class = mono_class_from_mono_type(type);
		CLEANUP(mono_freep) char *name = mono_type_get_name(mono_class_get_type(class));
		write_format(out, "%s %s", mono_class_is_valuetype(class) ? "value class" : "class", name);
	}
	if (mono_type_is_byref(type))
		write_text(out, "&");
}

static void write_signature(struct writer *out, MonoMethodSignature *signature)
{
	write_text(out, mono_signature_is_instance(signature) ? "instance " : "");
	write_signature_type(out, mono_signature_get_return_type(signature));
	write_text(out, "  (");
	void *iterator = NULL;
	const char *separator = "";
	for (MonoType *type; (type = mono_signature_get_params(signature, &iterator)); separator = ",") {
		write_text(out, separator);
		write_signature_type(out, type);
	}
	write_text(out, ")");
}

// Finds the dot before the method's name. The name may hold dots, and may also occur among the type's
// arguments.
static const char *end_of_type(const char *text, const char *name)
{
	for (int depth = 0; *text; text++) {
		depth += (*text == '[') - (*text == ']');
		if (!depth && *text == '.' && text_starts_with(text + 1, name) &&
		    strspn(text + 1 + strlen(name), "[("))
			break;
	}
	return text;
}

// The reflection name is "(wrapper KIND) Space.Outer`1+Inner[Argument].Name[Argument](parameters)", and the
// only public source of a type's name in this form.
bool method_names_init(struct method_names *names, MonoMethod *method)
{
	CLEANUP(mono_freep) char *full = mono_method_get_reflection_name(method);
	*names = (struct method_names){.name = mono_method_get_name(method)};
	bool is_wrapper = text_starts_with(full, "(wrapper ");
	const char *type = is_wrapper ? strchr(full, ')') + strlen(") ") : full;
	const char *end = end_of_type(type, names->name);

	if (text_starts_with(full, "(wrapper dynamic-method)")) {
		names->flags = CLR_METHOD_DYNAMIC;
		write_text(&names->type, "dynamicClass");
	} else {
		const char *arguments = *end ? end + 1 + strlen(names->name) : end;
		bool is_generic = memchr(type, '[', (size_t)(end - type)) || *arguments == '[';
		names->flags = (is_wrapper ? CLR_METHOD_HELPER : 0) | (is_generic ? CLR_METHOD_GENERIC : 0);
		if (memmem(arguments, strcspn(arguments, "("), "_REF", strlen("_REF")))
			names->flags |= CLR_METHOD_SHARED_GENERIC;
		write_type_name(&names->type, type, (size_t)(end - type), &names->flags);
	}
	MonoMethodSignature *signature = mono_method_signature(method);
	if (signature)
		write_signature(&names->signature, signature);
	write_bytes(&names->type, "", 1);
	write_bytes(&names->signature, "", 1);
	return !names->type.failed && !names->signature.failed;
}

void method_names_deinit(struct method_names *names)
{
	writer_deinit(&names->type);
	writer_deinit(&names->signature);
}
