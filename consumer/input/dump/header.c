// Reads the parts of a dump around its code versions.
#include <errno.h>
#include <time.h>

#include "consumer/input/dump/reader.h"

#define DIGITS "0123456789"

enum {
	NS_PER_SECOND = 1000000000,
	FRACTION_DIGITS = 9,
	SHORT_TEXT_SIZE = 40,
};

// The buffer must be zeroed, and stays so if the string is too long.
static void read_short_text(struct field_reader *reader, char ret[static SHORT_TEXT_SIZE])
{
	struct scan_text text = scan_string(&reader->scanner);
	if (text.length < SHORT_TEXT_SIZE)
		memcpy(ret, text.bytes, text.length);
}

// A JSON library that knows dates, as PowerShell's does, may have changed the fraction, zone or separator.
static bool parse_utc(const char *text, int64_t *ret)
{
	struct tm utc = {0};
	const char *rest = strptime(text, "%FT%T", &utc) ?: strptime(text, "%F %T", &utc);
	if (!rest)
		return false;
	rest += *rest == '.';
	int64_t fraction = 0;
	for (int i = 0; i < FRACTION_DIGITS; i++)
		fraction = fraction * 10 + (*rest >= '0' && *rest <= '9' ? *rest++ - '0' : 0);
	struct tm zone = {0};
	rest = strptime(rest, "%z", &zone);
	return rest && !*rest && !__builtin_mul_overflow(timegm(&utc) - zone.tm_gmtoff, NS_PER_SECOND, ret) &&
	       !__builtin_add_overflow(*ret, fraction, ret);
}

static void read_utc(struct field_reader *reader, const struct field *field, void *member)
{
	char text[SHORT_TEXT_SIZE] = "";
	read_short_text(reader, text);
	if (!parse_utc(text, member))
		refuse_field(reader, field, "is not a time such as 2024-01-31T12:00:00.000000000Z");
}

static void read_ticks(struct field_reader *reader, const struct field *field, void *member)
{
	char text[SHORT_TEXT_SIZE] = "";
	read_short_text(reader, text);
	errno = 0;
	*(uint64_t *)member = strtoull(text, NULL, 10);
	if (errno || !*text || text[strspn(text, DIGITS)])
		refuse_field(reader, field, "is not a decimal number of 64 bits");
}

static void read_pdb_id(struct field_reader *reader, const struct field *field, void *member)
{
	const size_t length = sizeof(((struct ilmap_module *)NULL)->pdb_id) - 1;
	char text[SHORT_TEXT_SIZE] = "";
	read_short_text(reader, text);
	if (strspn(text, DIGITS "abcdef") == length && !text[length])
		memcpy(member, text, length);
	else
		refuse_field(reader, field, "is not 32 lower-case hexadecimal digits");
}

static void read_rundown(struct field_reader *reader, const struct field *field, void *member)
{
	*(enum ilmap_rundown *)member = READ_WORD(reader, field, ilmap_rundown_name, ILMAP_RUNDOWN_COMPLETE);
}

static void read_fact(struct field_reader *reader, const struct field *field, void *member)
{
	bool value;
	read_bool(reader, field, &value);
	*(enum ilmap_fact *)member = value ? ILMAP_YES : ILMAP_NO;
}

#define AS_FACT SCAN_TRUE, read_fact

void dump_read_trace(struct field_reader *reader, UNUSED const struct field *field, UNUSED void *member)
{
	static const struct field table[] = {
		FIELD("format", AS_TEXT, REQUIRED, struct ilmap_trace, format),
		FIELD("complete", AS_BOOL, REQUIRED, struct ilmap_trace, complete),
		FIELD("events", AS_U64, REQUIRED, struct ilmap_trace, events),
		FIELD("lost_events", AS_U64, REQUIRED, struct ilmap_trace, lost_events),
		FIELD("map_events", AS_U64, REQUIRED, struct ilmap_trace, map_events),
		FIELD("orphan_maps", AS_U64, REQUIRED, struct ilmap_trace, orphan_maps),
		FIELD("format_version", AS_U32, NULLABLE, struct ilmap_trace, format_version),
		FIELD("start_utc", AS_STRING(read_utc), NULLABLE, struct ilmap_trace, start_utc_ns),
		FIELD("start_ticks", AS_STRING(read_ticks), NULLABLE, struct ilmap_trace, start_ticks),
		FIELD("ticks_per_second", AS_U64, NULLABLE, struct ilmap_trace, ticks_per_second),
		FIELD("end_ns", AS_TIME, 0, struct ilmap_trace, end_ns),
		FIELD("cut_ns", AS_TIME, NULLABLE, struct ilmap_trace, cut_ns),
		FIELD("filtered", AS_BOOL, 0, struct ilmap_trace, filtered),
	};
	READ_OBJECT(reader, table, &dump_reader_of(reader)->map->trace);
}

bool dump_read_process(struct field_reader *fields)
{
	static const struct field table[] = {
		FIELD("pid", AS_U32, REQUIRED | NULLABLE, struct ilmap_process, pid),
		FIELD("pointer_size", AS_U32, NULLABLE, struct ilmap_process, pointer_size),
		FIELD("runtime", AS_TEXT, NULLABLE, struct ilmap_process, runtime),
		FIELD("os", AS_TEXT, NULLABLE, struct ilmap_process, os),
		FIELD("arch", AS_TEXT, NULLABLE, struct ilmap_process, arch),
		FIELD("name", AS_TEXT, NULLABLE, struct ilmap_process, name),
		FIELD("command_line", AS_TEXT, NULLABLE, struct ilmap_process, command_line),
		FIELD("start_ns", AS_TIME, NULLABLE, struct ilmap_process, start_ns),
		FIELD("exit_ns", AS_TIME, NULLABLE, struct ilmap_process, exit_ns),
		FIELD("loads_recorded", AS_BOOL, 0, struct ilmap_process, loads_recorded),
		FIELD("maps_recorded", AS_BOOL, 0, struct ilmap_process, maps_recorded),
		FIELD("rundown", AS_STRING(read_rundown), 0, struct ilmap_process, rundown),
	};
	struct ilmap *map = dump_reader_of(fields)->map;
	struct ilmap_process process = {.pid = ILMAP_NONE, .start_ns = ILMAP_NO_TIME, .exit_ns = ILMAP_NO_TIME};
	if (!READ_OBJECT(fields, table, &process))
		return true;
	struct ilmap_process *kept = arena_copy(&map->arena, &process, sizeof(process));
	return kept && ARRAY_PUSH(&map->processes, kept);
}

struct module_record {
	struct ilmap_module module;
	struct reference owner;
};

bool dump_read_module(struct field_reader *fields)
{
	static const struct field table[] = {
		FIELD("process", AS_U32, REQUIRED, struct module_record, owner.process),
		FIELD("pid", AS_U32, REQUIRED | NULLABLE, struct module_record, owner.pid),
		FIELD("id", AS_HEX64, REQUIRED, struct module_record, module.id),
		FIELD("path", AS_TEXT, REQUIRED | NULLABLE, struct module_record, module.path),
		FIELD("assembly", AS_TEXT, NULLABLE, struct module_record, module.assembly),
		FIELD("flags", AS_U32, 0, struct module_record, module.flags),
		FIELD("collectible", AS_FACT, NULLABLE, struct module_record, module.collectible),
		FIELD("pdb_id", AS_STRING(read_pdb_id), NULLABLE, struct module_record, module.pdb_id),
		FIELD("pdb_age", AS_U32, NULLABLE, struct module_record, module.pdb_age),
		FIELD("pdb_path", AS_TEXT, NULLABLE, struct module_record, module.pdb_path),
		FIELD("runtime_instance", AS_U32, 0, struct module_record, module.runtime_instance),
		FIELD("load_ns", AS_TIME, NULLABLE, struct module_record, module.load_ns),
		FIELD("unload_ns", AS_TIME, NULLABLE, struct module_record, module.unload_ns),
	};
	struct dump_reader *reader = dump_reader_of(fields);
	struct module_record record = {
		.module = {.load_ns = ILMAP_NO_TIME, .unload_ns = ILMAP_NO_TIME},
		.owner = {.pid = ILMAP_NONE},
	};
	if (!READ_OBJECT(fields, table, &record))
		return true;
	struct ilmap_module *kept = arena_copy(&reader->map->arena, &record.module, sizeof(record.module));
	return kept && ARRAY_PUSH(&reader->map->modules, kept) &&
	       ARRAY_PUSH(&reader->module_processes, record.owner);
}

bool dump_read_loss(struct field_reader *fields)
{
	static const struct field table[] = {
		FIELD("pid", AS_U32, NULLABLE, struct ilmap_loss, pid),
		FIELD("thread", AS_HEX64, NULLABLE, struct ilmap_loss, thread),
		FIELD("from_ns", AS_TIME, REQUIRED, struct ilmap_loss, from_ns),
		FIELD("to_ns", AS_TIME, REQUIRED, struct ilmap_loss, to_ns),
		FIELD("count", AS_U64, NULLABLE, struct ilmap_loss, count),
	};
	struct ilmap *map = dump_reader_of(fields)->map;
	struct ilmap_loss loss = {.pid = ILMAP_NONE, .thread = UINT64_MAX};
	return !READ_OBJECT(fields, table, &loss) || ARRAY_PUSH(&map->losses, loss);
}

bool dump_read_diagnostic(struct field_reader *fields)
{
	static const struct field table[] = {
		FIELD("code", AS_TEXT, REQUIRED, struct ilmap_diagnostic, code),
		FIELD("message", AS_TEXT, REQUIRED, struct ilmap_diagnostic, message),
	};
	struct ilmap *map = dump_reader_of(fields)->map;
	struct ilmap_diagnostic diagnostic = {0};
	return !READ_OBJECT(fields, table, &diagnostic) || ARRAY_PUSH(&map->diagnostics, diagnostic);
}
