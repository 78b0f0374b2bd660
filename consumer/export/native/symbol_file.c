#include "consumer/export/native/symbol_file.h"

#include "base/pipeline.h"
#include "consumer/export/native/call_frames.h"
#include "consumer/export/native/dwarf_format.h"
#include "consumer/export/native/faults.h"
#include "consumer/export/native/names.h"
#include "consumer/export/native/unit.h"

enum {
	// Debuggers read whole units, and only those that they need; but gdb repeats some answers for each
	// unit.
	METHODS_PER_UNIT = 256,
	// No library fits a smaller gap, so a section that spans it hides none from a debugger.
	MIN_SECTION_GAP = 4096,
	MAX_SECTIONS = 4096,
	SOLO_UNITS = 4,
};

// One unit's worth of work.
struct piece {
	size_t first, end, section; // Indexes.
	struct unit unit;
	struct writer names, frames;
	ARRAY(Elf64_Sym) symbols;
	struct unwinder_scratch scratch;
	struct spans spans;
	uint64_t versions, with_lines, assumed_frames;
};

struct job {
	struct subject *subject;
	const struct symbol_file_options *options;
	struct elf_content content;
	size_t next, section;
	struct piece pieces[PIPELINE_SLOTS];
};

DEFINE_GUARD(struct ilmap_code, ilmap_code_destroy)

static void job_deinit(struct job *job)
{
	elf_content_deinit(&job->content);
	for (struct piece *piece = job->pieces; piece < job->pieces + COUNT_OF(job->pieces); piece++) {
		unit_deinit(&piece->unit);
		writer_deinit(&piece->names);
		writer_deinit(&piece->frames);
		array_deinit(&piece->symbols);
		array_deinit(&piece->spans.list);
		array_deinit(&piece->spans.frames);
		unwinder_scratch_deinit(&piece->scratch);
	}
}

struct ilmap_error *export_progress(const struct ilmap_monitor *monitor, uint64_t done, uint64_t total)
{
	if (monitor->progress)
		monitor->progress(monitor->context, done, total);
	if (monitor->cancel && monitor->cancel(monitor->context) != ILMAP_CONTINUE)
		return error_new(ERROR_CANCELLED, "cancelled");
	return NULL;
}

// Starts a section after each gap of more than `max_gap`.
static bool divide(struct elf_content *content, const struct placements *code, uint64_t max_gap)
{
	content->code.count = 0;
	struct code_section section = {code->items->address, code->items->address};
	ARRAY_FOREACH (placement, code) {
		if (placement->address - section.end > max_gap) {
			if (!ARRAY_PUSH(&content->code, section))
				return false;
			section.start = placement->address;
		}
		section.end = placement_end(placement);
	}
	return ARRAY_PUSH(&content->code, section);
}

static bool make_sections(struct job *job)
{
	const struct placements *code = &job->subject->code;
	if (job->options->flat)
		return ARRAY_PUSH(&job->content.code,
				  (struct code_section){MIN_OF(code->items->address, ONLY_SECTION_OFFSET),
							placement_end(&code->items[code->count - 1])});
	for (uint64_t max_gap = MIN_SECTION_GAP - 1; divide(&job->content, code, max_gap);
	     max_gap = 2 * max_gap + 1) {
		if (job->content.code.count <= MAX_SECTIONS)
			return true;
	}
	return false;
}

static struct ilmap_error *take_piece(void *context, unsigned slot, bool *last)
{
	struct job *job = context;
	const struct placements *code = &job->subject->code;
	struct piece *piece = &job->pieces[slot];
	if (code->items[job->next].address >= job->content.code.items[job->section].end)
		job->section++;
	piece->section = job->section;
	piece->first = job->next;
	job->next +=
		PARTITION_POINT(i, MIN_OF(code->count - job->next, METHODS_PER_UNIT),
				code->items[job->next + i].address < job->content.code.items[job->section].end);
	piece->end = job->next;
	*last = job->next == code->count;
	return NULL;
}

// Gives its name, or NULL for no memory.
static const char *add_symbol(struct piece *piece, const struct placement *placement)
{
	Elf64_Sym symbol = {
		.st_name = (Elf64_Word)piece->names.bytes.count,
		.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
		.st_shndx = (Elf64_Section)(FIRST_CODE_SECTION + piece->section),
		.st_value = placement->address,
		.st_size = placement->size,
	};
	write_symbol_name(&piece->names, placement->version);
	write_u8(&piece->names, '\0');
	if (piece->names.failed || !ARRAY_PUSH(&piece->symbols, symbol))
		return NULL;
	return (const char *)piece->names.bytes.items + symbol.st_name;
}

static struct ilmap_error *add_method(const struct job *job, struct piece *piece,
				      const struct placement *placement)
{
	const struct unwinder *unwinder = job->options->unwinder;
	CLEANUP(ilmap_code_destroyp) struct ilmap_code *resolved = NULL;
	if (placement->version)
		TRY(ilmap_code_create(job->subject->resolver, placement->version, &resolved));
	struct ilmap_code code = resolved ? *resolved : (struct ilmap_code){0};
	// gdb shows the DWARF name and llvm-symbolizer the symbol's, so they are the same.
	const char *name = add_symbol(piece, placement);
	if (!name || (unwinder && resolved && !faults_move_spans(unwinder, placement, &code, &piece->spans)))
		return error_no_memory();
	bool has_lines = unit_add_method(&piece->unit, name, placement->address, placement->size, &code);
	bool assumed = false;
	if (unwinder)
		TRY(unwinder_write(unwinder, &piece->scratch, placement, &code, &piece->frames, &assumed));
	if (resolved && !placement->is_lead_in) {
		piece->versions++;
		piece->with_lines += has_lines;
		piece->assumed_frames += assumed;
	}
	return NULL;
}

static struct ilmap_error *encode_piece(void *context, unsigned slot)
{
	struct job *job = context;
	struct piece *piece = &job->pieces[slot];
	const struct placement *code = job->subject->code.items;
	piece->symbols.count = piece->versions = piece->with_lines = piece->assumed_frames = 0;
	unit_begin(&piece->unit, code[piece->first].address, placement_end(&code[piece->end - 1]));
	for (size_t i = piece->first; i < piece->end; i++)
		TRY(add_method(job, piece, &code[i]));
	return NULL;
}

static struct ilmap_error *commit_piece(void *context, unsigned slot)
{
	struct job *job = context;
	struct piece *piece = &job->pieces[slot];
	struct writer *parts = job->content.parts;
	unit_finish(&piece->unit, &parts[PART_INFO], &parts[PART_LINES], &parts[PART_RANGES]);
	ARRAY_FOREACH (symbol, &piece->symbols)
		symbol->st_name += (Elf64_Word)parts[PART_NAMES].bytes.count;
	write_bytes(&parts[PART_SYMBOLS], piece->symbols.items, piece->symbols.count * sizeof(Elf64_Sym));
	writer_move(&parts[PART_NAMES], &piece->names);
	writer_move(&parts[PART_FRAMES], &piece->frames);
	struct ilmap_export_report *report = &job->subject->report;
	report->versions += piece->versions;
	report->versions_with_lines += piece->with_lines;
	report->assumed_frames += piece->assumed_frames;
	return export_progress(&job->options->monitor, piece->end, job->subject->code.count);
}

struct ilmap_error *symbol_file_write(struct subject *subject, const struct symbol_file_options *options,
				      int fd, uint8_t build_id[BUILD_ID_SIZE])
{
	CLEANUP(job_deinit)
	struct job job = {
		.subject = subject, .options = options, .content.machine = options->machine->elf_machine};
	if (!make_sections(&job))
		return error_no_memory();
	struct writer *parts = job.content.parts;
	write_abbreviations(&parts[PART_ABBREVIATIONS]);
	write_zeros(&parts[PART_SYMBOLS], sizeof(Elf64_Sym));
	write_u8(&parts[PART_NAMES], '\0');
	if (options->unwinder)
		write_common_frame(&parts[PART_FRAMES], options->machine);
	TRY(pipeline_run(&(struct pipeline){.take = take_piece,
					    .work = encode_piece,
					    .commit = commit_piece,
					    .context = &job,
					    .threads = options->threads,
					    .solo_pieces = SOLO_UNITS}));
	return elf_file_write(&job.content, fd, build_id);
}
