// Answers for people. Each starts at the margin with its address, and any further lines of it are indented.
#include <inttypes.h>

#include "consumer/answers/format.h"
#include "consumer/options.h"

enum {
	IL_OFFSET_DIGITS = 4,
	TOKEN_DIGITS = 8,
	ESCAPE_ROOM = 512,
};

static const char *const region_texts[] = {
	[ILMAP_REGION_NO_MAP] = "no map",
	[ILMAP_REGION_PROLOG] = "prolog",
	[ILMAP_REGION_EPILOG] = "epilog",
	[ILMAP_REGION_UNMAPPED] = "unmapped",
	[ILMAP_REGION_PAST_CAP] = "past the end of a capped map",
};

static const char *const doubt_texts[] = {
	[ILMAP_DOUBT_REUSED] = "the address was reused; add @NS to choose a time",
	[ILMAP_DOUBT_LOAD_UNKNOWN] = "the trace does not say when this code took the address",
	[ILMAP_DOUBT_EVENTS_LOST] = "events that could tell were lost",
	[ILMAP_DOUBT_TRACE_CUT] = "the trace is cut short",
	[ILMAP_DOUBT_FILTERED] = "the dump leaves out other methods",
};

static void write_escaped(struct writer *w, const char *text)
{
	for (char *out; *text && (out = writer_room(w, ESCAPE_ROOM));) {
		text = ilmap_escape(text, out, ESCAPE_ROOM);
		writer_advance(w, out + strlen(out));
	}
}

static inline void write_hex_after(struct writer *w, const char *prefix, uint64_t value, int min_digits)
{
	write_text(w, prefix);
	write_hex(w, value, min_digits);
}

static void write_name(struct writer *w, const char *type, const char *name, uint32_t token)
{
	if (type && *type) {
		write_escaped(w, type);
		write_text(w, ".");
	}
	if (name)
		write_escaped(w, name);
	else if (token)
		write_hex_after(w, "0x", token, TOKEN_DIGITS);
	else
		write_text(w, "?");
}

static void write_source(struct writer *w, const struct ilmap_frame *frame)
{
	if (frame->line.file) {
		write_text(w, " at ");
		write_escaped(w, frame->line.file);
		write_text(w, ":");
		write_unsigned(w, frame->line.line);
	} else if (frame->no_line != ILMAP_NO_LINE_NO_IL_OFFSET) {
		write_text(w, " (no line: ");
		write_text(w, ilmap_no_line_name(frame->no_line));
		write_text(w, ")");
	}
}

static void write_inlined_frame(struct writer *w, const struct ilmap_frame *frame)
{
	write_name(w, frame->type, frame->name, frame->token);
	if (frame->il_offset != ILMAP_NONE)
		write_hex_after(w, " IL_", frame->il_offset, IL_OFFSET_DIGITS);
	write_source(w, frame);
	write_text(w,
		   frame->gap ? "\n    (unknown frames may lie here)\n    inlined in " : "\n    inlined in ");
}

static void write_remark(struct writer *w, const char *prefix, const char *text)
{
	write_text(w, prefix);
	write_escaped(w, text);
}

static void write_version(struct writer *w, const struct ilmap_code *code)
{
	const struct ilmap_version *version = code->version;
	const char *tier = version->kind == ILMAP_KIND_JIT ? ilmap_tier_name(version->tier) : NULL;
	write_remark(w, " [", tier ?: ilmap_kind_name(version->kind));
	if (version->il_version && version->il_version != ILMAP_NONE)
		write_format(w, ", IL version %" PRIu32, version->il_version);
	if (code->il_state == ILMAP_IL_STATE_CHANGED)
		write_text(w, ", IL changed");
	if (code->table && code->table->from_image)
		write_text(w, ", map from image");
	if (code->no_table)
		write_remark(w, ", ", code->no_table);
	if (version->details && version->details->stub_target)
		write_remark(w, ", stub for ", version->details->stub_target);
	write_text(w, "]");
}

static void write_own_frame(struct writer *w, const struct ilmap_location *location)
{
	const struct ilmap_answer *answer = &location->answer;
	const struct ilmap_frame *frame = own_frame(location->span);
	write_name(w, answer->version->type ?: frame->type, answer->version->name ?: frame->name, frame->token);
	write_hex_after(w, "+0x", answer->native_offset, 1);
	write_version(w, location->code);
	if (frame->il_offset != ILMAP_NONE)
		write_hex_after(w, " IL_", frame->il_offset, IL_OFFSET_DIGITS);
	else if (answer->region != ILMAP_REGION_IL)
		write_remark(w, " ", region_texts[answer->region]);
	write_source(w, frame);
	write_text(w, "\n");
}

static void write_candidate(struct writer *w, const struct ilmap_version *version)
{
	write_text(w, "      ");
	write_name(w, version->type, version->name, version->token);
	if (version->flags & ILMAP_VERSION_LOAD_KNOWN) {
		write_text(w, " from @");
		write_signed(w, version->seen_ns);
	}
	if (version->unload_ns != ILMAP_NO_TIME) {
		write_text(w, " until @");
		write_signed(w, version->unload_ns);
	}
	write_text(w, "\n");
}

static void write_doubt(struct writer *w, const struct ilmap_answer *answer)
{
	write_remark(
		w, "    uncertain: ", WORD_FOR(doubt_texts, answer->doubt) ?: ilmap_doubt_name(answer->doubt));
	write_text(w, "\n");
	if (answer->doubt != ILMAP_DOUBT_REUSED)
		return;
	size_t listed = MIN_OF(answer->candidate_count, (size_t)ILMAP_MAX_CANDIDATES);
	for (size_t i = 0; i < listed; i++)
		write_candidate(w, answer->candidates[i]);
	if (listed < answer->candidate_count)
		write_format(w, "      and %zu earlier\n", answer->candidate_count - listed);
}

static void write_answer(struct answer_writer *writer, uint64_t address, const struct ilmap_location *location)
{
	struct writer *w = &writer->out;
	write_hex_after(w, "0x", address, 1);
	if (!location->answer.version) {
		write_text(w, " not found\n");
		return;
	}
	write_text(w, " ");
	for (const struct ilmap_frame *frame = location->span->frames; frame < own_frame(location->span);
	     frame++)
		write_inlined_frame(w, frame);
	write_own_frame(w, location);
	if (location->answer.doubt != ILMAP_CERTAIN)
		write_doubt(w, &location->answer);
}

static void write_malformed(struct writer *w, const char *text, const char *problem)
{
	write_escaped(w, text);
	write_remark(w, " error: ", problem);
	write_text(w, "\n");
}

static void write_ambiguous(struct writer *w, uint64_t address, const char *message)
{
	write_hex_after(w, "0x", address, 1);
	write_remark(w, " error: ", message);
	write_text(w, "\n");
}

const struct answer_format text_answers = {write_answer, write_malformed, write_ambiguous};
