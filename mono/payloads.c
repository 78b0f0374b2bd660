#include "mono/payloads.h"

#include <dlfcn.h>
#include <mono/jit/jit.h>
#include <mono/metadata/mono-debug.h>

#include "base/text.h"
#include "consumer/symbols/files/file_view.h"
#include "mono/names.h"
#include "parsers/clr/events.h"
#include "parsers/image/pe.h"

enum {
	MODULE_DYNAMIC = 0x4,
	MODULE_MANIFEST = 0x8,
	VERSION_PARTS = 4,
};

// Mono's headers name this type and leave it incomplete.
struct _MonoDebugLineNumberEntry {
	uint32_t il_offset, native_offset;
};

// Exported, though in no header.
extern int mono_use_interpreter;

static void put(struct writer *out, uint64_t value, size_t size)
{
	value = htole64(value);
	write_bytes(out, &value, size);
}

static void put_text(struct writer *out, const void *text)
{
	out->failed |= !text_append_utf16(&out->bytes, text ? text : "");
}

static void put_guid(struct writer *out, const uint8_t *guid)
{
	static const uint8_t none[CLR_GUID_SIZE];
	write_bytes(out, guid ? guid : none, CLR_GUID_SIZE);
}

// The text is like "6.8.0.105 (Debian ...)".
static void put_version(struct writer *out, char *text)
{
	for (int i = 0; i < VERSION_PARTS; i++) {
		put(out, strtoul(text, &text, 10), sizeof(uint16_t));
		text += *text == '.';
	}
}

void write_runtime_payload(struct writer *out)
{
	char *version = mono_get_runtime_build_info();
	put(out, CLR_INSTANCE_MONO, sizeof(uint16_t));
	put(out, CLR_SKU_MONO, sizeof(uint16_t));
	put_version(out, version);     // Of the class library.
	put_version(out, version);     // Of the VM.
	put(out, 0, sizeof(uint32_t)); // Startup flags.
	put(out, 0, sizeof(uint8_t));  // Startup mode.
	put_text(out, "");	       // The command line, which may hold secrets.
	put_guid(out, NULL);
	put_text(out, ""); // The runtime's path.
	mono_free(version);
}

static void put_pdb(struct writer *out, const struct pe_codeview *pdb)
{
	put_guid(out, pdb->guid);
	put(out, pdb->age, sizeof(uint32_t));
	put_text(out, pdb->path);
}

// Mono does not tell of the debug directory, so this reads the file. mcs writes none; Roslyn does.
static void put_pdb_of(struct writer *out, const char *path)
{
	CLEANUP(file_view_close) struct view file = {0};
	struct pe pe;
	struct pe_codeview pdb = {0}, next;
	if (path)
		error_destroy(file_view_open(path, &file));
	if (pe_parse(file, &pe)) {
		for (size_t position = 0; pe_next_codeview(&pe, &position, &next);)
			pdb = next;
	}
	put_pdb(out, &pdb);
}

void write_module_payload(struct writer *out, MonoImage *image)
{
	bool is_dynamic = mono_image_is_dynamic(image);
	const char *path = mono_image_get_filename(image);
	// An image that was loaded from bytes has a made-up name.
	bool is_file = !is_dynamic && path && *path == '/';
	put(out, (uintptr_t)image, sizeof(uint64_t));
	put(out, (uintptr_t)mono_image_get_assembly(image), sizeof(uint64_t));
	put(out, is_dynamic ? MODULE_DYNAMIC : MODULE_MANIFEST, sizeof(uint32_t));
	put(out, 0, sizeof(uint32_t)); // Reserved.
	put_text(out, path);
	put_text(out, ""); // The native image.
	put(out, CLR_INSTANCE_MONO, sizeof(uint16_t));
	put_pdb_of(out, is_file ? path : NULL);
	put_pdb(out, &(struct pe_codeview){0}); // Of the native image.
}

void write_method_payload(struct writer *out, MonoJitInfo *code)
{
	MonoMethod *method = mono_jit_info_get_method(code);
	CLEANUP(method_names_deinit) struct method_names names = {0};
	out->failed |= !method_names_init(&names, method);
	// Code that was compiled ahead of time lies in a shared object.
	Dl_info object;
	bool is_precompiled = dladdr(mono_jit_info_get_code_start(code), &object);
	bool has_token = !(names.flags & (CLR_METHOD_DYNAMIC | CLR_METHOD_HELPER));
	if (out->failed)
		return;
	put(out, (uintptr_t)method, sizeof(uint64_t));
	put(out, (uintptr_t)mono_class_get_image(mono_method_get_class(method)), sizeof(uint64_t));
	put(out, (uintptr_t)mono_jit_info_get_code_start(code), sizeof(uint64_t));
	put(out, (uint32_t)mono_jit_info_get_code_size(code), sizeof(uint32_t));
	put(out, has_token ? mono_method_get_token(method) : 0, sizeof(uint32_t));
	put(out, names.flags | (is_precompiled ? 0 : CLR_METHOD_JITTED), sizeof(uint32_t));
	put_text(out, names.type.bytes.items);
	put_text(out, names.name);
	put_text(out, names.signature.bytes.items);
	put(out, CLR_INSTANCE_MONO, sizeof(uint16_t));
}

void write_map_payload(struct writer *out, MonoJitInfo *code, MonoDomain *domain)
{
	MonoMethod *method = mono_jit_info_get_method(code);
	// The interpreter's tables do not fit the ranges that it reports.
	MonoDebugMethodJitInfo *table = mono_use_interpreter ? NULL : mono_debug_find_method(method, domain);
	if (!table)
		return;
	uint32_t count = table->num_line_numbers;
	if (table->code_start == mono_jit_info_get_code_start(code) && count && count <= UINT16_MAX) {
		put(out, (uintptr_t)method, sizeof(uint64_t));
		put(out, 0, sizeof(uint64_t)); // ReJITID.
		put(out, 0, sizeof(uint8_t));  // Extent.
		put(out, count, sizeof(uint16_t));
		for (uint32_t i = 0; i < count; i++)
			put(out, table->line_numbers[i].il_offset, sizeof(uint32_t));
		for (uint32_t i = 0; i < count; i++)
			put(out, table->line_numbers[i].native_offset, sizeof(uint32_t));
		put(out, CLR_INSTANCE_MONO, sizeof(uint16_t));
	}
	mono_debug_free_method_jit_info(table);
}
