// describe_dll FOLDER NAME: prints each method of a dll with its names, IL size, kickoff method, and the source
// position of every instruction, in the form of tests/programs/image_oracle.
#include <stdio.h>

#include "consumer/symbols/frames/method_source.h"

static struct ilmap_error *describe_instructions(struct ilmap_symbols *symbols,
						 const struct ilmap_module *module, uint32_t token,
						 const struct il_layout *layout)
{
	for (uint32_t offset = 0; layout && offset < layout->size; offset++) {
		if (!il_layout_starts_instruction(layout, offset))
			continue;
		struct ilmap_line at;
		enum ilmap_no_line no_line;
		TRY(ilmap_symbols_find_line(symbols, module, token, offset, &at, &no_line));
		printf(" %u", offset);
		if (no_line == ILMAP_HAS_LINE)
			printf("=%s:%u.%u-%u.%u", at.file, at.line, at.column, at.end_line, at.end_column);
	}
	return NULL;
}

static struct ilmap_error *describe_method(struct ilmap_symbols *symbols, const struct ilmap_module *module,
					   uint32_t token)
{
	const char *type, *name;
	uint32_t kickoff;
	struct method_source source;
	TRY(ilmap_symbols_find_name(symbols, module, token, &type, &name));
	TRY(ilmap_symbols_find_kickoff(symbols, module, token, &kickoff));
	TRY(method_source_open(symbols, module, token, &source));
	// Where the PDB tells the size, print that, so that it is compared too.
	uint32_t size = source.lines.il_size ? source.lines.il_size : source.layout ? source.layout->size : 0;
	printf("%08x %s %s size=%u kickoff=%x", token, type, name, size, kickoff);
	TRY(describe_instructions(symbols, module, token, source.layout));
	putchar('\n');
	return NULL;
}

DEFINE_GUARD(struct ilmap_symbols, ilmap_symbols_destroy)

static struct ilmap_error *describe(const char *folder, const char *name)
{
	struct ilmap_symbols_options options = {.size = sizeof(options), .folders = &folder, .folder_count = 1};
	CLEANUP(ilmap_symbols_destroyp) struct ilmap_symbols *symbols = NULL;
	struct dll_list dlls;
	TRY(ilmap_symbols_create(&options, &symbols));
	TRY(symbols_dlls_named(symbols, name, &dlls));
	if (!dlls.count)
		return error_new(ERROR_ARGUMENT, "no %s", name);
	const struct dll *dll = dlls.items[0];
	struct ilmap_module module = {.path = name};
	memcpy(module.pdb_id, dll->pdb_id, sizeof(module.pdb_id));
	for (uint32_t row = 1; row <= metadata_row_count(&dll->metadata, TABLE_METHOD_DEF); row++)
		TRY(describe_method(symbols, &module, token_of(TABLE_METHOD_DEF, row)));
	return NULL;
}

int main(int argc, char **argv)
{
	CLEANUP(error_destroyp)
	struct ilmap_error *err =
		argc == 3 ? describe(argv[1], argv[2]) : error_new(ERROR_ARGUMENT, "FOLDER NAME");
	if (err)
		fprintf(stderr, "describe_dll: %s\n", err->message);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}
