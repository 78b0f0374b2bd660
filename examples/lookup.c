// lookup TRACE ADDRESS: prints the method, IL offset and source line at an address.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <ilmap/ilmap.h>

// Names and paths come from the trace, so they may hold characters that a terminal would obey.
static void print_escaped(const char *text, FILE *stream)
{
	char buffer[256];
	while (text && *text) {
		text = ilmap_escape(text, buffer, sizeof(buffer));
		fputs(buffer, stream);
	}
}

static void print_frame(const struct ilmap_frame *frame)
{
	print_escaped(frame->type, stdout);
	putchar('.');
	print_escaped(frame->name, stdout);
	if (frame->il_offset != ILMAP_NONE)
		printf(" IL_%04" PRIx32, frame->il_offset);
	if (frame->line.file) {
		putchar(' ');
		print_escaped(frame->line.file, stdout);
		printf(":%" PRIu32, frame->line.line);
	}
	putchar('\n');
}

static struct ilmap_error *print_frames(struct ilmap_resolver *resolver, uint64_t address)
{
	struct ilmap_query query = {.address = address};
	struct ilmap_location location;
	struct ilmap_error *err = ilmap_resolve(resolver, &query, &location);
	if (err)
		return err;
	if (!location.span) {
		puts("no method");
		return NULL;
	}
	for (uint32_t i = 0; i < location.span->frame_count; i++)
		print_frame(&location.span->frames[i]);
	if (location.answer.doubt != ILMAP_CERTAIN)
		printf("uncertain: %s\n", ilmap_doubt_name(location.answer.doubt));
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc != 3) {
		fputs("usage: lookup TRACE ADDRESS\n", stderr);
		return 2;
	}
	struct ilmap_symbols_options beside_trace = {.size = sizeof(beside_trace), .trace_path = argv[1]};
	struct ilmap *map = NULL;
	struct ilmap_symbols *symbols = NULL;
	struct ilmap_resolver *resolver = NULL;

	struct ilmap_error *err = ilmap_open(argv[1], NULL, &map);
	if (!err)
		err = ilmap_symbols_create(&beside_trace, &symbols);
	if (!err)
		err = ilmap_resolver_create(map, symbols, &resolver);
	if (!err)
		err = print_frames(resolver, strtoull(argv[2], NULL, 16));

	ilmap_resolver_destroy(resolver);
	ilmap_symbols_destroy(symbols);
	ilmap_close(map);
	if (!err)
		return 0;
	print_escaped(ilmap_error_message(err), stderr);
	fputc('\n', stderr);
	ilmap_error_destroy(err);
	return 1;
}
