// Chooses the ranges of a version's code that answer a question.
#include <ctype.h>
#include <string.h>

#include "cli/guard.h"
#include "cli/report.h"
#include "cli/show/show.h"

static enum exit_status listing_init(struct listing *listing, struct ilmap_resolver *resolver,
				     const struct ilmap_version *version)
{
	REQUIRE(fail_on(ilmap_code_create(resolver, version, &listing->code)));
	const struct ilmap_code *code = listing->code;
	size_t most = (size_t)code->span_count + (code->table ? code->table->count : 0);
	return (listing->ranges = calloc(most, sizeof(*listing->ranges))) ? STATUS_DONE : fail("out of memory");
}

void listing_deinit(struct listing *listing)
{
	ilmap_code_destroy(listing->code);
	free(listing->ranges);
}

// Mono's tables can reach past the end of the code.
static bool has_code(const struct ilmap_code *code, struct ilmap_row row)
{
	return row.start < row.end && row.start < code->version->size;
}

static enum ilmap_region region_of(int32_t il)
{
	struct ilmap_table alone = {.entries = &(struct ilmap_entry){.il = il}, .count = 1};
	return ilmap_table_find(&alone, 0, NULL);
}

static void add_row(struct listing *listing, struct ilmap_row row)
{
	const struct ilmap_code *code = listing->code;
	struct ilmap_span *range = &listing->ranges[listing->count++];
	*range = (struct ilmap_span){
		.start = row.start,
		.end = row.start,
		.region = region_of(row.il),
		.il_offset = row.il < 0 ? ILMAP_NONE : (uint32_t)row.il,
	};
	if (!has_code(code, row))
		return;
	range->end = row.end < code->version->size ? row.end : code->version->size;
	range->frames = own_frame(ilmap_code_span(code, row.start));
	range->frame_count = 1;
}

// Spans divide the rows that have code further, where methods were inlined. The other rows go between them.
static void add_table(struct listing *listing)
{
	const struct ilmap_code *code = listing->code;
	if (!code->table && code->span_count == 1 && code->spans->frame_count == 1)
		return;
	const struct ilmap_span *span = code->spans, *end = span + code->span_count;
	for (uint32_t i = 0; code->table && i < code->table->count; i++) {
		struct ilmap_row row = ilmap_table_row(code->table, code->version->size, i);
		while (span < end && span->start < row.start)
			listing->ranges[listing->count++] = *span++;
		if (!has_code(code, row))
			add_row(listing, row);
	}
	while (span < end)
		listing->ranges[listing->count++] = *span++;
}

static void add_rows_of_offset(struct listing *listing, uint32_t il_offset)
{
	const struct ilmap_code *code = listing->code;
	const struct ilmap_version *version = code->version;
	// The recorded size is not always that of a ReJIT's own IL.
	if (version->il_version == 0 && il_offset >= version->il_size)
		return;
	struct ilmap_row row;
	for (size_t position = 0;
	     ilmap_table_next_range(code->table, version->size, il_offset, &position, &row);)
		add_row(listing, row);
}

static bool is_same_place(const struct ilmap_span *a, const struct ilmap_span *b)
{
	bool same = a->frame_count == b->frame_count && a->region == b->region && a->il_offset == b->il_offset;
	for (uint32_t i = 0; same && i < a->frame_count; i++) {
		const struct ilmap_frame *x = &a->frames[i], *y = &b->frames[i];
		same = x->module == y->module && x->token == y->token && x->name == y->name &&
		       x->il_offset == y->il_offset && x->line.line == y->line.line;
	}
	return same;
}

// Leaves out what was inlined below the frame, so that neighbours can become one range.
static void add_span(struct listing *listing, struct ilmap_span span, uint32_t frame)
{
	span.frames += frame;
	span.frame_count -= frame;
	struct ilmap_span *last = listing->count ? &listing->ranges[listing->count - 1] : NULL;
	if (last && last->end == span.start && is_same_place(last, &span))
		last->end = span.end;
	else
		listing->ranges[listing->count++] = span;
}

static bool is_separator(char character)
{
	return character == '/' || character == '\\';
}

// Whether the path ends in these components. Case counts only in paths that are not from Windows.
static bool path_ends_in(const char *path, const char *components)
{
	size_t path_length = strlen(path), length = strlen(components);
	if (length > path_length)
		return false;
	const char *tail = path + path_length - length;
	bool any_case = strchr(path, '\\');
	for (size_t i = 0; i < length; i++) {
		if (tail[i] != components[i] && !(is_separator(tail[i]) && is_separator(components[i])) &&
		    !(any_case && tolower((unsigned char)tail[i]) == tolower((unsigned char)components[i])))
			return false;
	}
	return tail == path || is_separator(tail[-1]) || is_separator(tail[0]);
}

static bool is_on_line(const struct question *question, const struct ilmap_line *line)
{
	uint32_t last = question->within_statement ? line->end_line : line->line;
	return line->file && line->line <= question->line && question->line <= last &&
	       path_ends_in(line->file, question->file);
}

// The lines of whatever the method inlined count too.
static void add_spans_of_line(struct listing *listing, const struct question *question)
{
	const struct ilmap_code *code = listing->code;
	for (const struct ilmap_span *span = code->spans; span < code->spans + code->span_count; span++) {
		uint32_t frame = 0;
		while (frame < span->frame_count && !is_on_line(question, &span->frames[frame].line))
			frame++;
		if (frame < span->frame_count)
			add_span(listing, *span, frame);
	}
}

enum exit_status list_own_code(struct listing *listing, struct ilmap_resolver *resolver,
			       const struct ilmap_version *version, const struct question *question)
{
	REQUIRE(listing_init(listing, resolver, version));
	if (question->wanted == WANT_TABLES)
		add_table(listing);
	else if (question->wanted == WANT_IL)
		add_rows_of_offset(listing, question->il_offset);
	else
		add_spans_of_line(listing, question);
	return STATUS_DONE;
}

// One node of an inline tree.
struct copy {
	bool matches;
	uint32_t il_offset; // The greatest with code that is not above the wanted one, or ILMAP_NONE.
};

// Visits the inlined frames of every span, innermost first. A true result skips the rest of that span's.
static void visit_copies(struct listing *listing, const struct question *question, struct copy *copies,
			 bool (*visit)(struct listing *listing, const struct question *question,
				       struct copy *copy, const struct ilmap_span *span, uint32_t frame))
{
	const struct ilmap_code *code = listing->code;
	const struct ilmap_inlines *inlines = code->inlines;
	size_t rows_begun = 0;
	for (const struct ilmap_span *span = code->spans; span < code->spans + code->span_count; span++) {
		while (rows_begun < inlines->row_count && inlines->rows[rows_begun].native <= span->start)
			rows_begun++;
		uint32_t node = rows_begun ? inlines->rows[rows_begun - 1].node : 0;
		for (uint32_t frame = 0; frame + 1 < span->frame_count;
		     frame++, node = inlines->nodes[node].parent) {
			if (copies[node].matches && visit(listing, question, &copies[node], span, frame))
				break;
		}
	}
}

static bool note_offset(__attribute__((unused)) struct listing *listing, const struct question *question,
			struct copy *copy, const struct ilmap_span *span, uint32_t frame)
{
	uint32_t offset = span->frames[frame].il_offset;
	if (offset <= question->il_offset && (copy->il_offset == ILMAP_NONE || offset > copy->il_offset))
		copy->il_offset = offset;
	return false;
}

static bool add_if_wanted(struct listing *listing, const struct question *question, struct copy *copy,
			  const struct ilmap_span *span, uint32_t frame)
{
	const struct ilmap_frame *place = &span->frames[frame];
	if (question->wanted == WANT_IL &&
	    (copy->il_offset == ILMAP_NONE || place->il_offset != copy->il_offset))
		return false;
	if (question->wanted == WANT_LINE && !is_on_line(question, &place->line))
		return false;
	add_span(listing, *span, frame);
	return true;
}

enum exit_status list_inlined_code(struct listing *listing, struct ilmap_resolver *resolver,
				   const struct ilmap_version *version, struct question *question)
{
	REQUIRE(listing_init(listing, resolver, version));
	const struct ilmap_inlines *inlines = listing->code->inlines;
	GUARD(free_pointer) struct copy *copies = calloc(inlines->node_count, sizeof(*copies));
	if (!copies)
		return fail("out of memory");
	for (uint32_t i = 1; i < inlines->node_count; i++) {
		const struct ilmap_inline_node *node = &inlines->nodes[i];
		REQUIRE(pattern_test(&question->pattern, node->type, node->name, &copies[i].matches));
		copies[i].il_offset = ILMAP_NONE;
		listing->has_copy |= copies[i].matches;
	}
	if (question->wanted == WANT_IL)
		visit_copies(listing, question, copies, note_offset);
	visit_copies(listing, question, copies, add_if_wanted);
	return STATUS_DONE;
}
