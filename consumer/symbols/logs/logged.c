#include "consumer/symbols/logs/logged.h"

#include <ilmap/answers.h>

#include "base/hash.h"
#include "consumer/symbols/files/dll_file.h"
#include "parsers/image/attributes.h"
#include "parsers/image/signature.h"

enum {
	MAX_STATE_MACHINE_METHODS = 256,
	PREVIOUS_FRAME_REACH = 2048,
	ESCAPE_BUFFER_SIZE = 256,
};

struct miss {
	const char *reason;
	uint64_t frames;
};

struct logged_module {
	const char *name;
	ARRAY(const struct dll *) builds;
	ARRAY(struct miss) misses;
	UT_hash_handle hh;
};

// One way in which a frame with some token is logged, and the method whose IL its offset then counts.
struct spelling {
	const char *text;
	size_t length;
	uint32_t body;
};

struct method_key {
	uint64_t dll;
	uint32_t token, il_offset;
};

struct logged_method {
	struct method_key key; // With no offset.
	ARRAY(struct spelling) spellings;
	bool is_async;
	UT_hash_handle hh;
};

struct logged_place {
	struct method_key key;
	const char *line, *reason; // One of the two.
	UT_hash_handle hh;
};

static struct method_key key_of(const struct dll *dll, uint32_t token, uint32_t il_offset)
{
	return (struct method_key){.dll = (uintptr_t)dll, .token = token, .il_offset = il_offset};
}

// Copies, such as those in obj and bin or one with native code, are one build.
static bool is_new_build(const struct logged_module *module, const struct dll *dll)
{
	const uint8_t *mvid = metadata_mvid(&dll->metadata);
	if (!mvid || metadata_is_reference_assembly(&dll->metadata))
		return false;
	ARRAY_FOREACH (known, &module->builds) {
		const uint8_t *other = metadata_mvid(&(*known)->metadata);
		if (other && memcmp(mvid, other, GUID_SIZE) == 0 && strcmp(dll->pdb_id, (*known)->pdb_id) == 0)
			return false;
	}
	return true;
}

static struct ilmap_error *find_module(struct logged *logged, const char *name, struct logged_module **ret)
{
	HASH_FIND_STR(logged->modules, name, *ret);
	if (*ret)
		return NULL;
	struct logged_module *module = *ret = ARENA_NEW(&logged->arena, struct logged_module, 1);
	if (!module)
		return error_no_memory();
	*module = (struct logged_module){.name = arena_strdup(&logged->arena, name)};
	if (module->name)
		HASH_ADD_KEYPTR(hh, logged->modules, module->name, strlen(name), module);
	if (!HASH_ADDED(module))
		return error_no_memory();

	struct dll_list dlls;
	TRY(symbols_dlls_named(logged->symbols, name, &dlls));
	for (size_t i = 0; i < dlls.count; i++)
		if (is_new_build(module, dlls.items[i]) && !ARRAY_PUSH(&module->builds, dlls.items[i]))
			return error_no_memory();
	return NULL;
}

static bool add_spelling(struct logged *logged, struct logged_method *method, size_t length, uint32_t body)
{
	const char *text =
		logged->scratch.failed ? NULL : arena_copy(&logged->arena, logged->scratch.bytes.items, length);
	return text &&
	       ARRAY_PUSH(&method->spellings, (struct spelling){.text = text, .length = length, .body = body});
}

// Writes " Shop.Cart.Line.Total", where the space keeps a longer name from matching.
static void write_method_name(const struct metadata *md, uint32_t token, struct writer *text)
{
	const uint32_t globals = token_of(TABLE_TYPE_DEF, 1), owner = metadata_method_owner(md, token);
	text->bytes.count = 0;
	write_text(text, " ");
	if (owner != globals) {
		metadata_type_name(md, owner, text);
		write_text(text, ".");
	}
	ARRAY_FOREACH (byte, &text->bytes)
		*byte = *byte == '+' ? '.' : *byte;
	write_text(text, metadata_method_name(md, token));
}

// The frames of a state machine are logged with the name and token of the method that it was made from, but
// with offsets of their own. Those of an iterator have "+MoveNext()" or the like after the name.
static bool spell(struct logged *logged, const struct metadata *md, struct logged_method *method)
{
	struct writer *text = &logged->scratch;
	uint32_t token = method->key.token, body = token, machine, first, end;
	enum state_machine_kind kind = metadata_state_machine(md, token, text, &machine);
	metadata_methods_of(md, machine, &first, &end);
	end = MIN_OF(end, first + MAX_STATE_MACHINE_METHODS);
	method->is_async = kind == STATE_MACHINE_ASYNC;
	for (uint32_t part = first; method->is_async && part < end; part++)
		body = strcmp(metadata_method_name(md, part), "MoveNext") == 0 ? part : body;

	write_method_name(md, token, text);
	size_t name_size = text->bytes.count;
	if (!signature_write_as_stack_trace(md, token, text) || text->failed)
		return !text->failed;
	// The runtime leaves out the parameters when it cannot load their types.
	size_t whole_size = text->bytes.count;
	const uint8_t *parameters = memchr(text->bytes.items + name_size, '(', whole_size - name_size);
	if (!add_spelling(logged, method, whole_size, body) ||
	    !add_spelling(logged, method, (size_t)(parameters - text->bytes.items), body))
		return false;
	for (uint32_t part = first; kind == STATE_MACHINE_ITERATOR && part < end; part++) {
		text->bytes.count = whole_size;
		write_format(text, "+%s()", metadata_method_name(md, part));
		if (!add_spelling(logged, method, text->bytes.count, part))
			return false;
	}
	return true;
}

// The last `size` bytes before the frame's module, without escapes. Valid until the scratch space is used
// again.
static struct cursor plain_tail(struct logged *logged, const struct log_frame *frame, size_t size)
{
	size = MIN_OF(size, MIN_OF(cursor_left(&frame->before), LOGGED_LOOK_BACK));
	logged->scratch.bytes.count = 0;
	uint8_t *room = (uint8_t *)writer_room(&logged->scratch, size);
	return cursor_over(room, room ? log_unescape(cursor_over(frame->before.end - size, size), room) : 0);
}

static bool ends_with(struct cursor text, const struct spelling *spelling)
{
	return cursor_left(&text) >= spelling->length &&
	       memcmp(text.end - spelling->length, spelling->text, spelling->length) == 0;
}

static const struct spelling *find_spelling(struct logged *logged, const struct logged_method *method,
					    const struct log_frame *frame)
{
	size_t longest = 0;
	ARRAY_FOREACH (spelling, &method->spellings) {
		if (ends_with(frame->before, spelling))
			return spelling;
		longest = MAX_OF(longest, spelling->length);
	}
	// Most names have few escapes, so a short tail is tried first.
	for (size_t factor = 2; factor <= LOG_MAX_ESCAPE_SIZE; factor *= LOG_MAX_ESCAPE_SIZE / 2) {
		struct cursor plain = plain_tail(logged, frame, longest * factor);
		ARRAY_FOREACH (spelling, &method->spellings)
			if (ends_with(plain, spelling))
				return spelling;
	}
	return NULL;
}

struct match {
	const struct dll *dll;
	const struct logged_method *method;
	const struct spelling *spelling;
};

// Sets `spelling` to NULL if the build has another method under the frame's token, or none.
static struct ilmap_error *match_build(struct logged *logged, const struct dll *dll,
				       const struct log_frame *frame, struct match *ret)
{
	*ret = (struct match){.dll = dll};
	if (!metadata_has(&dll->metadata, TABLE_METHOD_DEF, frame->token))
		return NULL;
	struct logged_method *method = HASH_GET(logged->methods, key_of(dll, frame->token, 0));
	if (!method && (!(method = HASH_GET_OR_ADD(logged->methods, key_of(dll, frame->token, 0))) ||
			!spell(logged, &dll->metadata, method)))
		return error_no_memory();
	ret->method = method;
	ret->spelling = find_spelling(logged, method, frame);
	return logged->scratch.failed ? error_no_memory() : NULL;
}

static struct ilmap_error *starts_instruction(const struct dll *dll, uint32_t token, uint32_t offset, bool *ret)
{
	const struct il_layout *layout;
	TRY(dll_method_layout(dll, token, &layout));
	*ret = layout && il_layout_starts_instruction(layout, offset);
	return NULL;
}

// The last place where the text has `part`, or NULL.
static const uint8_t *find_last(struct cursor text, const char *part)
{
	const uint8_t *last = NULL;
	for (const uint8_t *found;
	     cursor_left(&text) && (found = memmem(text.pos, cursor_left(&text), part, strlen(part)));
	     text.pos = found + 1)
		last = found;
	return last;
}

// The stub that starts an async method is logged just like its body. A live stack has it after the builder's
// Start or, if that was inlined, after the body.
static bool may_be_async_stub(struct logged *logged, const struct match *match, const struct log_frame *frame)
{
	const struct spelling *name = match->spelling;
	struct cursor text =
		plain_tail(logged, frame, name->length * LOG_MAX_ESCAPE_SIZE + PREVIOUS_FRAME_REACH);
	text.end -= MIN_OF(name->length, cursor_left(&text));
	const uint8_t *previous = find_last(text, " at ");
	if (!previous)
		return false;
	text.pos = previous;
	return find_last(text, ".Start[TStateMachine](") ||
	       memmem(text.pos, cursor_left(&text), name->text, name->length);
}

static struct ilmap_error *find_line(struct logged *logged, const struct dll *dll, struct logged_place *place)
{
	struct ilmap_line line;
	enum ilmap_no_line no_line;
	TRY(symbols_line_in(logged->symbols, dll, place->key.token, place->key.il_offset, &line, &no_line));
	if ((place->reason = ilmap_no_line_name(no_line)))
		return NULL;
	struct writer *text = &logged->scratch;
	text->bytes.count = 0;
	for (const char *rest = line.file; *rest;) {
		char safe[ESCAPE_BUFFER_SIZE];
		rest = ilmap_escape(rest, safe, sizeof(safe));
		write_text(text, safe);
	}
	write_format(text, ":line %u", line.line);
	place->line = text->failed ? NULL
				   : arena_strndup(&logged->arena, (const char *)text->bytes.items,
						   text->bytes.count);
	return place->line ? NULL : error_no_memory();
}

static struct ilmap_error *find_place(struct logged *logged, const struct match *match, uint32_t il_offset,
				      const char **line, const char **reason)
{
	const struct method_key key = key_of(match->dll, match->spelling->body, il_offset);
	struct logged_place *place = HASH_GET(logged->places, key);
	if (!place) {
		bool fits;
		TRY(starts_instruction(match->dll, key.token, il_offset, &fits));
		*reason = "offset_mismatch";
		if (!fits)
			return NULL;
		if (!(place = HASH_GET_OR_ADD(logged->places, key)))
			return error_no_memory();
		TRY(find_line(logged, match->dll, place));
	}
	*line = place->line;
	*reason = place->reason;
	return NULL;
}

static struct ilmap_error *count_miss(struct logged_module *module, const char *reason)
{
	ARRAY_FOREACH (miss, &module->misses) {
		if (strcmp(miss->reason, reason) == 0) {
			miss->frames++;
			return NULL;
		}
	}
	return ARRAY_PUSH(&module->misses, (struct miss){.reason = reason, .frames = 1}) ? NULL
											 : error_no_memory();
}

struct ilmap_error *logged_line(struct logged *logged, const struct log_frame *frame, const char **ret)
{
	struct logged_module *module;
	*ret = NULL;
	TRY(find_module(logged, frame->module, &module));
	struct match found = {0}, match;
	ARRAY_FOREACH (dll, &module->builds) {
		TRY(match_build(logged, *dll, frame, &match));
		if (match.spelling && found.spelling)
			return count_miss(module, "several_builds");
		found = match.spelling ? match : found;
	}
	if (!found.spelling)
		return count_miss(module, module->builds.count ? "name_mismatch" : "dll_not_found");
	bool fits_stub = false;
	if (found.method->is_async)
		TRY(starts_instruction(found.dll, frame->token, frame->il_offset, &fits_stub));
	if (fits_stub && may_be_async_stub(logged, &found, frame))
		return count_miss(module, "async_stub");
	const char *reason;
	TRY(find_place(logged, &found, frame->il_offset, ret, &reason));
	return *ret ? NULL : count_miss(module, reason);
}

void logged_report_misses(const struct logged *logged, const struct ilmap_symbolicate_options *options)
{
	for (const struct logged_module *module = logged->modules; module && options->missed;
	     module = module->hh.next)
		ARRAY_FOREACH (miss, &module->misses)
			options->missed(options->context, module->name, miss->reason, miss->frames);
}

static void module_deinit(struct logged_module *module)
{
	array_deinit(&module->builds);
	array_deinit(&module->misses);
}

static void method_destroy(struct logged_method *method)
{
	array_deinit(&method->spellings);
	free(method);
}

void logged_deinit(struct logged *logged)
{
	HASH_DESTROY(logged->modules, module_deinit);
	HASH_DESTROY(logged->methods, method_destroy);
	HASH_DESTROY(logged->places, free);
	writer_deinit(&logged->scratch);
	arena_deinit(&logged->arena);
}
