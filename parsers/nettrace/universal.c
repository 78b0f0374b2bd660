#include "parsers/nettrace/universal.h"

#include "base/hash.h"
#include "base/writer.h"
#include "parsers/clr/events.h"
#include "parsers/nettrace/framing_v6.h"
#include "parsers/nettrace/symbol_name.h"
#include "parsers/system.h"

struct code_range {
	uint64_t start, size;
};

struct told_range {
	struct code_range key;
	UT_hash_handle hh;
};

// The recorder reads symbols when it stops, but dates them with the memory mapping that holds them, which is
// before their code existed. So they wait here for the end of their process, where they are true.
struct held_symbols {
	uint64_t key;		 // The pid.
	struct writer payloads;	 // Each after its size, in 32 bits.
	struct told_range *told; // By method events since. That code may be gone again, and needs no symbol.
	UT_hash_handle hh;
};

uint32_t universal_event_id(struct cursor provider, struct cursor event_name)
{
	static const char *const names[] = {
		[SYSTEM_PROCESS_START] = "ProcessCreate",
		[SYSTEM_PROCESS_RUNNING] = "ExistingProcess",
		[SYSTEM_PROCESS_EXIT] = "ProcessExit",
		[SYSTEM_CODE_SYMBOL] = "ProcessSymbol",
		[SYSTEM_CPU_SAMPLE] = "cpu",
	};
	for (uint32_t id = 0; id < COUNT_OF(names); id++) {
		if (nettrace6_string_is(provider,
					id == SYSTEM_CPU_SAMPLE ? "Universal.Events" : "Universal.System") &&
		    nettrace6_string_is(event_name, names[id]))
			return id;
	}
	return EVENT_ID_LIMIT;
}

static struct cursor short_string(struct cursor *c)
{
	return cursor_split(c, cursor_u16(c));
}

static void write_span(struct writer *w, struct cursor text, const char *after, size_t after_size)
{
	write_bytes(w, text.pos, cursor_left(&text));
	write_bytes(w, after, after_size);
}

static struct ilmap_error *hold_symbol(struct universal *universal, const struct record *record)
{
	struct cursor c = cursor_over(record->payload, record->size);
	cursor_varint(&c); // Its id.
	cursor_varint(&c); // Its mapping.
	uint64_t start = cursor_varint(&c), end = cursor_varint(&c);
	struct symbol_name name;
	if (!symbol_name_parse(short_string(&c), &name) || end <= start || end - start > UINT32_MAX)
		return NULL;
	struct held_symbols *held = HASH_GET_OR_ADD(universal->processes, (uint64_t)record->pid);
	if (!held)
		return error_no_memory();
	struct writer *w = &held->payloads;
	size_t size_at = w->bytes.count;
	struct __attribute__((packed)) {
		uint32_t payload_size;
		uint64_t start;
		uint32_t size, flags;
	} fixed = {0, htole64(start), htole32((uint32_t)(end - start)), htole32(name.flags)};
	write_bytes(w, &fixed, sizeof(fixed));
	write_span(w, name.type, "", 1);
	write_span(w, name.method, "", 1);
	write_span(w, name.return_type, "  ", 2); // As method events have it.
	write_span(w, name.arguments, "", 1);
	if (w->failed)
		return error_no_memory();
	store_u32(w->bytes.items + size_at, (uint32_t)(w->bytes.count - size_at - sizeof(fixed.payload_size)));
	return NULL;
}

static struct ilmap_error *release_symbols(struct held_symbols *held, struct record_sink *sink, int64_t time)
{
	CLEANUP(writer_deinit) struct writer payloads = held->payloads;
	held->payloads = (struct writer){0};
	for (struct cursor c = cursor_over(payloads.bytes.items, payloads.bytes.count); cursor_left(&c);) {
		struct record record = {
			.time = time,
			.thread = RECORD_NO_THREAD,
			.pid = (uint32_t)held->key,
			.provider = PROVIDER_SYSTEM,
			.id = SYSTEM_CODE_SYMBOL,
			.size = cursor_u32(&c),
		};
		record.payload = cursor_take(&c, record.size);
		struct code_range range = {load_u64(record.payload),
					   load_u32(record.payload + sizeof(range.start))};
		if (!HASH_GET(held->told, range))
			TRY(sink->push(sink, &record, 1));
	}
	HASH_DESTROY(held->told, free);
	return NULL;
}

struct ilmap_error *universal_observe(struct universal *universal, const struct record *record)
{
	enum clr_event event = clr_meaning(record->provider, record->id).event;
	if (event != CLR_METHOD && event != CLR_METHOD_VERBOSE)
		return NULL;
	struct held_symbols *held = HASH_GET(universal->processes, (uint64_t)record->pid);
	struct clr_method method;
	if (!held || !clr_method_decode(cursor_over(record->payload, record->size), false, &method))
		return NULL;
	struct code_range range = {method.start, method.size};
	return HASH_GET_OR_ADD(held->told, range) ? NULL : error_no_memory();
}

struct ilmap_error *universal_push(struct universal *universal, struct record_sink *sink,
				   const struct record *record)
{
	if (record->id == SYSTEM_CODE_SYMBOL)
		return hold_symbol(universal, record);
	struct held_symbols *held = HASH_GET(universal->processes, (uint64_t)record->pid);
	if (held && record->id != SYSTEM_PROCESS_RUNNING)
		TRY(release_symbols(held, sink, record->time));

	struct cursor c = cursor_over(record->payload, record->size);
	cursor_varint(&c); // The pid inside its namespace.
	struct cursor name = short_string(&c);
	size_t length = name.pos ? strnlen((const char *)name.pos, cursor_left(&name)) : 0;
	universal->payload.count = 0;
	if (!ARRAY_APPEND(&universal->payload, name.pos, length) || !ARRAY_APPEND(&universal->payload, "\0", 2))
		return error_no_memory();
	struct record process = *record;
	process.thread = RECORD_NO_THREAD;
	process.payload = universal->payload.items;
	process.size = (uint32_t)universal->payload.count;
	return sink->push(sink, &process, 1);
}

struct ilmap_error *universal_finish(struct universal *universal, struct record_sink *sink)
{
	for (struct held_symbols *held = universal->processes; held; held = held->hh.next)
		TRY(release_symbols(held, sink, sink->facts.end_ns));
	return NULL;
}

static void held_symbols_destroy(struct held_symbols *held)
{
	writer_deinit(&held->payloads);
	HASH_DESTROY(held->told, free);
	free(held);
}

void universal_deinit(struct universal *universal)
{
	HASH_DESTROY(universal->processes, held_symbols_destroy);
	array_deinit(&universal->payload);
}
