// Reads every method of a ReadyToRun image, with its names and bounds, and the input as a bundle too.
#include "parsers/image/attributes.h"
#include "parsers/image/bundle.h"
#include "parsers/image/r2r.h"
#include "parsers/image/signature.h"
#include "tests/fuzz/target.h"

static const struct metadata *any_assembly(void *context, UNUSED uint32_t assembly)
{
	return context;
}

static void read_method(const struct r2r *image, struct metadata *md, const struct r2r_method *method)
{
	if (r2r_method_before(image, method->rva + method->size - 1) != method->function)
		abort();
	struct r2r_bounds bounds;
	struct r2r_bound bound;
	if (r2r_bounds_open(image, method, &bounds) == R2R_OK)
		for (uint32_t i = 0; i < bounds.count && r2r_bounds_next(&bounds, &bound);)
			i++;

	CLEANUP(writer_deinit) struct writer text = {0};
	const struct signature_assemblies assemblies = {.find = any_assembly, .context = md};
	uint32_t machine, first, end;
	signature_write_type_arguments(method->owner, method->context, &assemblies, &text);
	signature_write_as_event(md, method->token, &text);
	signature_write_as_stack_trace(md, method->token, &text);
	metadata_state_machine(md, method->token, &text, &machine);
	metadata_methods_of(md, machine, &first, &end);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bundle bundle;
	struct bundle_member member;
	if (bundle_parse(view_over(data, size), &bundle))
		bundle_find(&bundle, "ledger.dll", &member);

	struct pe pe;
	CLEANUP(r2r_deinit) struct r2r image = {0};
	if (!pe_parse(view_over(data, size), &pe) || r2r_parse(&pe, &image) != R2R_OK || image.composite_name ||
	    r2r_read_methods(&image) != R2R_OK)
		return 0;
	struct metadata md;
	CLEANUP(error_destroyp) struct ilmap_error *err = metadata_parse(pe.metadata, &md);
	if (err)
		md = (struct metadata){0};
	struct r2r_method method;
	for (uint32_t function = 0; function < image.function_count; function++)
		if (r2r_method(&image, function, &method))
			read_method(&image, &md, &method);
	return 0;
}
