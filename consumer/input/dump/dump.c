// A dump as an input format.
#include "base/text_decoder.h"
#include "consumer/export/dump/header.h"
#include "consumer/input/dump/reader.h"
#include "consumer/input/format.h"

#define READ_SIZE (64 * KIB)

// The keys may come in any order, so each part of a dump has a mark. Other JSON that lies beside a trace, such
// as a program's settings or ilmap's answers, must not pass for a second trace.
static bool recognise(const uint8_t *head, size_t size)
{
	static const char *const marks[] = {
		"\"schema\":\"ilmap/", "\"code_versions\":[", "\"entry_points\":[",
		"\"map_events\":",     "\"loads_recorded\":", "\"load_ns\":",
		"\"from_ns\":",	       "\"method_id\":",      "\"diagnostics\":[{\"code\":",
	};
	// Visible ASCII is the same in every layout, and in UTF-16.
	char text[SOURCE_HEAD_SIZE + 1], *out = text;
	for (size_t i = 0; i < MIN_OF(size, SOURCE_HEAD_SIZE); i++) {
		if (head[i] > ' ' && head[i] <= '~')
			*out++ = (char)head[i];
	}
	*out = '\0';
	if (*text != '{' || strstr(text, "\"schema\":\"ilmap-") || strstr(text, "\"found\":"))
		return false;
	for (size_t i = 0; i < COUNT_OF(marks); i++) {
		if (strstr(text, marks[i]))
			return true;
	}
	return false;
}

struct document {
	struct dump_reader reader;
	struct source *source;
	struct text_decoder decoder;
	const char *schema;
	bool is_version; // The object is one line of `jsonl`.
};

static void document_deinit(struct document *document)
{
	struct dump_reader *reader = &document->reader;
	scanner_deinit(&reader->fields.scanner);
	error_destroy(reader->fields.problem);
	array_deinit(&reader->module_processes);
	array_deinit(&reader->links);
	array_deinit(&reader->entries);
	array_deinit(&reader->lines);
	array_deinit(&reader->call_lines);
	array_deinit(&reader->row_lines);
	array_deinit(&reader->nodes);
	array_deinit(&reader->inline_rows);
	text_decoder_deinit(&document->decoder);
}

static struct ilmap_error *read_more(void *context, struct bytes *window, bool *ended)
{
	struct document *document = context;
	char buffer[READ_SIZE];
	size_t size = 0;
	TRY(source_read(document->source, buffer, sizeof(buffer), &size));
	*ended = !size;
	return text_decode(&document->decoder, buffer, size, window) ? NULL : error_no_memory();
}

static void read_schema(struct field_reader *fields, const struct field *field, void *member)
{
	struct document *document = member;
	read_text(fields, field, &document->schema);
	fields->schema_known = true;
	if (document->schema && strcmp(document->schema, DUMP_SCHEMA) != 0)
		scan_fail(&fields->scanner,
			  error_new(ERROR_UNSUPPORTED,
				    "is a dump of schema \"%.40s\", and this ilmap reads only \"" DUMP_SCHEMA
				    "\"",
				    document->schema));
	else if (fields->problem)
		scan_fail(&fields->scanner, TAKE(fields->problem));
}

static void read_list(struct field_reader *fields, const struct field *field,
		      bool (*read_item)(struct field_reader *))
{
	fields->list = field->key.bytes;
	read_array(fields, read_item, &fields->item);
	fields->list = NULL;
}

#define DEFINE_LIST(item)                                                                                      \
	static void read_##item##_list(struct field_reader *fields, const struct field *field,                 \
				       UNUSED void *member)                                                    \
	{                                                                                                      \
		read_list(fields, field, dump_read_##item);                                                    \
	}
DEFINE_LIST(process)
DEFINE_LIST(module)
DEFINE_LIST(version)
DEFINE_LIST(entry_point)
DEFINE_LIST(loss)
DEFINE_LIST(diagnostic)

static void note_version(struct field_reader *fields, UNUSED const struct field *field, void *member)
{
	*(bool *)member = true;
	scan_skip(&fields->scanner);
}

static const struct field document_fields[] = {
	WHOLE_FIELD("schema", SCAN_STRING, read_schema, REQUIRED),
	WHOLE_FIELD("trace", SCAN_OBJECT, dump_read_trace, REQUIRED),
	WHOLE_FIELD("processes", SCAN_ARRAY, read_process_list, REQUIRED),
	WHOLE_FIELD("modules", SCAN_ARRAY, read_module_list, REQUIRED),
	WHOLE_FIELD("code_versions", SCAN_ARRAY, read_version_list, REQUIRED),
	WHOLE_FIELD("entry_points", SCAN_ARRAY, read_entry_point_list, 0),
	WHOLE_FIELD("losses", SCAN_ARRAY, read_loss_list, 0),
	WHOLE_FIELD("diagnostics", SCAN_ARRAY, read_diagnostic_list, REQUIRED),
	FIELD("map_status", AS_STRING(note_version), 0, struct document, is_version),
};

static struct ilmap_error *read_dump(struct reading *reading, UNUSED void **state, struct source *part)
{
	CLEANUP(document_deinit)
	struct document document = {.reader = {.map = reading->tables}, .source = part};
	struct field_reader *fields = &document.reader.fields;
	*fields = (struct field_reader){.scanner = {.more = read_more, .context = &document},
					.arena = &reading->tables->arena};
	scan_start(&fields->scanner);
	READ_OBJECT(fields, document_fields, &document);
	if (document.is_version && !document.schema)
		return error_new(ERROR_UNSUPPORTED,
				 "is in the jsonl format, which lacks the processes, modules and losses "
				 "that answers need; dump the trace with --format json");
	if (scan_peek(&fields->scanner) != SCAN_END)
		refuse(fields, "more JSON follows the dump");
	if (fields->scanner.err)
		return TAKE(fields->scanner.err);
	return fields->problem ? TAKE(fields->problem) : dump_link(&document.reader);
}

const struct input_format dump_input = {
	.name = "ilmap dump",
	.recognise = recognise,
	.holds_tables = true,
	.read_part = read_dump,
};
