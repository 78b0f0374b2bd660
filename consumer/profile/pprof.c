// pprof's format, gzipped. Functions and lines carry no address, tier or serial number, so the profiles of two
// releases line up. Protocol buffers may be concatenated, so each item is packed as a profile of its own and
// the whole is never in memory.
#define ZLIB_CONST
#include <zlib.h>

#include "consumer/profile/report.h"
#include "pprof.pb-c.h"

enum {
	MAPPING_ID = 1,
	GZIP_WINDOW_BITS = MAX_WBITS + 16,
	MEMORY_LEVEL = 8,
	MAX_VALUES = 2,
};

// These follow the report's texts in the string table.
enum word {
	WORD_COUNTED,
	WORD_COUNT,
	WORD_AMOUNT_NAME,
	WORD_AMOUNT_UNIT,
	WORD_CAVEAT,
	WORD_TYPE,
	WORD_CODE,
	WORD_MANAGED,
	WORD_EXTERNAL,
	WORDS,
};

struct pprof {
	const struct report *report;
	int fd;
	z_stream gzip;
	struct arena arena;
	struct writer packed;
	struct interner functions; // Name and file.
	struct interner locations; // A frame, and those inlined into it.
	uint32_t *location_of;	   // By frame, for one with nothing inlined; 0 until known.
	ARRAY(uint64_t) ids;
};

static struct ilmap_error *compress_packed(struct pprof *p, int flush)
{
	if (p->packed.failed || p->packed.bytes.count > UINT32_MAX)
		return error_no_memory();
	p->gzip.next_in = p->packed.bytes.items;
	p->gzip.avail_in = (uInt)p->packed.bytes.count;
	p->packed.bytes.count = 0;
	do {
		uint8_t buffer[16 * KIB];
		p->gzip.next_out = buffer;
		p->gzip.avail_out = sizeof(buffer);
		deflate(&p->gzip, flush);
		TRY(write_fully(p->fd, buffer, sizeof(buffer) - p->gzip.avail_out));
	} while (!p->gzip.avail_out);
	return NULL;
}

static struct ilmap_error *emit(struct pprof *p, const Pprof__Profile *part)
{
	char *out = writer_room(&p->packed, pprof__profile__get_packed_size(part));
	if (!out)
		return error_no_memory();
	writer_advance(&p->packed, out + pprof__profile__pack(part, (uint8_t *)out));
	return p->packed.bytes.count >= WRITER_FLUSH_SIZE ? compress_packed(p, Z_NO_FLUSH) : NULL;
}

#define EMIT_ONE(p, field, item)                                                                               \
	({                                                                                                     \
		Pprof__Profile part_ = PPROF__PROFILE__INIT;                                                   \
		__typeof__(*part_.field) item_ = (item);                                                       \
		part_.n_##field = 1;                                                                           \
		part_.field = &item_;                                                                          \
		emit(p, &part_);                                                                               \
	})

static int64_t word(const struct pprof *p, enum word which)
{
	return (int64_t)interned_count(&p->report->texts) + which;
}

static struct ilmap_error *emit_strings(struct pprof *p)
{
	const struct report *report = p->report;
	CLEANUP(writer_deinit) struct writer text = {0};
	for (uint32_t i = 0; i < interned_count(&report->texts); i++) {
		// pprof prints names to the terminal as they are.
		text.bytes.count = 0;
		write_escaped(&text, report_text(report, i));
		write_bytes(&text, "", 1);
		TRY(text.failed ? error_no_memory() : EMIT_ONE(p, string_table, (char *)text.bytes.items));
	}
	const struct event_words *event = report_words(report);
	const char *const words[WORDS] = {
		[WORD_COUNTED] =
			strrchr(event->counted, ' ') ? strrchr(event->counted, ' ') + 1 : event->counted,
		[WORD_COUNT] = "count",
		[WORD_AMOUNT_NAME] = event->amount_name,
		[WORD_AMOUNT_UNIT] = event->amount_unit,
		[WORD_CAVEAT] = report_caveat(report),
		[WORD_TYPE] = "type",
		[WORD_CODE] = "code",
		[WORD_MANAGED] = "managed",
		[WORD_EXTERNAL] = "external",
	};
	for (size_t i = 0; i < WORDS; i++)
		TRY(EMIT_ONE(p, string_table, (char *)(words[i] ? words[i] : "")));
	return NULL;
}

static size_t value_count(const struct pprof *p)
{
	return report_words(p->report)->amount_unit ? MAX_VALUES : 1;
}

static struct ilmap_error *emit_header(struct pprof *p)
{
	const struct report *report = p->report;
	Pprof__ValueType count = PPROF__VALUE_TYPE__INIT, amount = PPROF__VALUE_TYPE__INIT;
	count.type = word(p, WORD_COUNTED);
	count.unit = word(p, WORD_COUNT);
	amount.type = word(p, WORD_AMOUNT_NAME);
	amount.unit = word(p, WORD_AMOUNT_UNIT);
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;
	mapping.id = MAPPING_ID;
	mapping.has_functions = mapping.has_filenames = mapping.has_line_numbers = mapping.has_inline_frames =
		true;
	TRY(EMIT_ONE(p, mapping, &mapping));
	TRY(EMIT_ONE(p, comment, word(p, WORD_CAVEAT)));
	Pprof__Profile header = PPROF__PROFILE__INIT;
	header.n_sample_type = value_count(p);
	header.sample_type = (Pprof__ValueType *[MAX_VALUES]){&count, &amount};
	header.default_sample_type = report->by_amount ? amount.type : count.type;
	int64_t start_ns = ilmap_trace(report->profile->map)->start_utc_ns;
	if (start_ns == ILMAP_NO_TIME || __builtin_add_overflow(start_ns, report->first_ns, &header.time_nanos))
		header.time_nanos = 0;
	header.duration_nanos = report->last_ns - report->first_ns;
	return emit(p, &header);
}

static struct ilmap_error *find_function(struct pprof *p, const struct frame *frame, uint64_t *ret)
{
	uint32_t key[] = {frame->name, frame->file}, id;
	size_t known = interned_count(&p->functions);
	if (!intern(&p->functions, key, sizeof(key), &id))
		return error_no_memory();
	Pprof__Function function = PPROF__FUNCTION__INIT;
	function.id = *ret = id + 1;
	function.name = frame->name;
	function.filename = frame->file;
	return id < known ? NULL : EMIT_ONE(p, function, &function);
}

static struct ilmap_error *emit_location(struct pprof *p, struct stack frames, uint32_t id)
{
	Pprof__Line *lines = ARENA_NEW(&p->arena, Pprof__Line, frames.depth);
	Pprof__Line **pointers = ARENA_NEW(&p->arena, Pprof__Line *, frames.depth);
	if (!lines || !pointers)
		return error_no_memory();
	for (size_t i = 0; i < frames.depth; i++) {
		const struct frame *frame = report_frame(p->report, frames.frames[frames.depth - 1 - i]);
		pprof__line__init(pointers[i] = &lines[i]);
		lines[i].line = frame->line;
		TRY(find_function(p, frame, &lines[i].function_id));
	}
	const struct frame *outermost = report_frame(p->report, frames.frames[0]);
	Pprof__Location location = PPROF__LOCATION__INIT;
	location.id = id;
	location.mapping_id = MAPPING_ID;
	location.address = outermost->il_offset != ILMAP_NONE ? outermost->il_offset : outermost->address;
	location.n_line = frames.depth;
	location.line = pointers;
	return EMIT_ONE(p, location, &location);
}

static struct ilmap_error *find_location(struct pprof *p, struct stack frames, uint32_t *ret)
{
	uint32_t *memo = frames.depth == 1 ? &p->location_of[frames.frames[0]] : NULL;
	if (memo && (*ret = *memo))
		return NULL;
	size_t known = interned_count(&p->locations);
	if (!intern(&p->locations, frames.frames, frames.depth * sizeof(*frames.frames), ret))
		return error_no_memory();
	++*ret;
	if (memo)
		*memo = *ret;
	return *ret <= known ? NULL : emit_location(p, frames, *ret);
}

// The type, and whether the code was external, are labels, so that the flat weight stays with the line.
static struct ilmap_error *emit_sample(struct pprof *p, uint32_t index)
{
	const struct report *report = p->report;
	struct stack stack = report_stack(report, index);
	Pprof__Label label = PPROF__LABEL__INIT;
	if (report->profile->event == ILMAP_PROFILE_SAMPLES && report->tells_external) {
		label.key = word(p, WORD_CODE);
		label.str = word(p, stack_is_external(report, stack) ? WORD_EXTERNAL : WORD_MANAGED);
	}
	const struct frame *last = stack_take_label(report, &stack);
	if (last && last->kind == FRAME_TYPE) {
		label.key = word(p, WORD_TYPE);
		label.str = last->name;
	}
	p->ids.count = 0;
	for (size_t end = stack.depth, start = end; start-- > 0;) {
		if (start > 0 && report_frame(report, stack.frames[start])->inlined)
			continue;
		uint32_t id = 0;
		TRY(find_location(p, (struct stack){stack.frames + start, end - start}, &id));
		if (!ARRAY_PUSH(&p->ids, id))
			return error_no_memory();
		end = start;
	}
	struct totals totals = report->totals.items[index];
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	sample.n_location_id = p->ids.count;
	sample.location_id = p->ids.items;
	sample.n_value = value_count(p);
	sample.value = (int64_t[MAX_VALUES]){(int64_t)totals.count, (int64_t)totals.amount};
	sample.n_label = label.key != 0;
	sample.label = (Pprof__Label *[]){&label};
	return EMIT_ONE(p, sample, &sample);
}

static void pprof_deinit(struct pprof *p)
{
	deflateEnd(&p->gzip);
	arena_deinit(&p->arena);
	writer_deinit(&p->packed);
	interner_deinit(&p->functions);
	interner_deinit(&p->locations);
	free(p->location_of);
	array_deinit(&p->ids);
}

struct ilmap_error *write_pprof(const struct report *report, int fd)
{
	CLEANUP(pprof_deinit) struct pprof p = {.report = report, .fd = fd};
	p.location_of = calloc(interned_count(&report->frames), sizeof(*p.location_of));
	if (!p.location_of ||
	    deflateInit2(&p.gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL, Z_DEFAULT_STRATEGY))
		return error_no_memory();
	TRY(emit_strings(&p));
	TRY(emit_header(&p));
	for (uint32_t i = 0; i < interned_count(&report->stacks); i++)
		TRY(emit_sample(&p, i));
	return compress_packed(&p, Z_FINISH);
}
