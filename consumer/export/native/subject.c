#include "consumer/export/native/subject.h"

#include <inttypes.h>

#include "base/sort.h"
#include "base/text.h"
#include "base/writer.h"
#include "consumer/symbols/precompiled/precompiled.h"

#define DELETED " (deleted)"

enum {
	MAX_LISTED_PROCESSES = 20
};

bool placements_sort(struct placements *placements)
{
	size_t count = placements->count, ordered = 1;
	while (ordered < count && placements->items[ordered - 1].address <= placements->items[ordered].address)
		ordered++;
	if (ordered >= count)
		return true;
	CLEANUP(freep) struct sort_item *order = calloc(count, sizeof(*order));
	CLEANUP(freep) struct placement *sorted = calloc(count, sizeof(*sorted));
	if (!order || !sorted)
		return false;
	for (size_t i = 0; i < count; i++)
		order[i] = (struct sort_item){.key = placements->items[i].address, .value = i};
	if (!sort_by_key(order, count))
		return false;
	for (size_t i = 0; i < count; i++)
		sorted[i] = placements->items[order[i].value];
	free(placements->items);
	*placements = (struct placements){.items = TAKE(sorted), .count = count, .capacity = count};
	return true;
}

void subject_deinit(struct subject *subject)
{
	array_deinit(&subject->code);
	arena_deinit(&subject->arena);
}

void subject_report(const struct subject *subject, struct ilmap_export_report *ret)
{
	if (!ret)
		return;
	size_t size = ret->size;
	memcpy(ret, &subject->report, MIN_OF(size, sizeof(*ret)));
	ret->size = size;
}

static bool runs_at(const struct ilmap_process *process, int64_t time_ns)
{
	return process->start_ns <= time_ns &&
	       (process->exit_ns == ILMAP_NO_TIME || time_ns <= process->exit_ns);
}

// Each process gets a score, and those with the best are the candidates. 0 is never one.
static void score_processes(const struct ilmap *map, const int64_t *at_ns, uint32_t pid, uint8_t *scores)
{
	for (size_t i = 0; i < ilmap_version_count(map); i++)
		scores[ilmap_version_at(map, i)->module->process->index] = 1;
	for (size_t i = 0; i < ilmap_process_count(map); i++) {
		const struct ilmap_process *process = ilmap_process_at(map, i);
		if (pid && process->pid == pid)
			scores[i] += 4;
		if (scores[i] && at_ns && runs_at(process, *at_ns))
			scores[i] += 2;
	}
}

static struct ilmap_error *list_candidates(const struct ilmap *map, const uint8_t *scores, uint8_t best)
{
	CLEANUP(writer_deinit) struct writer list = {0};
	size_t count = 0;
	for (size_t i = 0; i < ilmap_process_count(map); i++) {
		const struct ilmap_process *process = ilmap_process_at(map, i);
		if (scores[i] != best || ++count > MAX_LISTED_PROCESSES)
			continue;
		write_format(&list, "%sprocess %zu", count > 1 ? "; " : "", i);
		if (process->pid != ILMAP_NONE)
			write_format(&list, " is pid %" PRIu32, process->pid);
		if (process->name || process->command_line)
			write_format(&list, " (%.80s)", process->name ? process->name : process->command_line);
	}
	if (list.failed)
		return error_no_memory();
	return error_new(ERROR_AMBIGUOUS, "%zu processes have managed code: %.*s%s", count,
			 (int)list.bytes.count, (const char *)list.bytes.items,
			 count > MAX_LISTED_PROCESSES ? "; ..." : "");
}

struct ilmap_error *subject_choose(struct subject *subject, const struct ilmap_process *wanted,
				   const int64_t *at_ns, uint32_t pid)
{
	subject->process = subject->report.process = wanted;
	if (wanted)
		return NULL;
	size_t count = ilmap_process_count(subject->map), ties = 0;
	CLEANUP(freep) uint8_t *scores = calloc(count + 1, sizeof(*scores));
	if (!scores)
		return error_no_memory();
	score_processes(subject->map, at_ns, pid, scores);
	uint8_t best = 0;
	for (size_t i = 0; i < count; i++) {
		ties = scores[i] > best ? 1 : ties + (scores[i] == best);
		if (scores[i] > best) {
			best = scores[i];
			subject->process = subject->report.process = ilmap_process_at(subject->map, i);
		}
	}
	if (!best)
		return error_new(ERROR_FORMAT,
				 "the trace holds no managed code; `ilmap info` says how to record it");
	return ties > 1 ? list_candidates(subject->map, scores, best) : NULL;
}

struct ilmap_error *subject_machine(struct subject *subject, const char *arch, uint16_t elf_machine,
				    const struct machine **ret)
{
	const char *traced = subject->process->arch;
	if (traced && arch && strcmp(traced, arch) != 0)
		return error_new(ERROR_ARGUMENT, "the trace is of an %s process, not %s", traced, arch);
	const char *name = traced ? traced : arch;
	if (subject->process->pointer_size == sizeof(uint32_t))
		name = "32-bit code";
	subject->report.arch_assumed = !name && !elf_machine;
	if (subject->report.arch_assumed) {
#ifdef __aarch64__
		name = machine_arm64.name;
#else
		name = machine_x64.name;
#endif
	}
	const struct machine *const machines[] = {&machine_x64, &machine_arm64};
	for (size_t i = 0; i < COUNT_OF(machines); i++) {
		if (name ? strcmp(name, machines[i]->name) != 0 : elf_machine != machines[i]->elf_machine)
			continue;
		if (elf_machine && elf_machine != machines[i]->elf_machine)
			return error_new(ERROR_ARGUMENT, "the core is not of an %s process, as the trace is",
					 name);
		subject->report.arch = machines[i]->name;
		*ret = machines[i];
		return NULL;
	}
	return error_new(ERROR_UNSUPPORTED,
			 "ELF files are written for x64 and arm64, not for %s; a perf map serves any",
			 name ? name : "the core's architecture");
}

struct ilmap_error *subject_add(struct subject *subject, const struct ilmap_version *version)
{
	struct placement placement = {.address = version->start, .size = version->size, .version = version};
	if (placement_end(&placement) <= placement.address)
		return NULL;
	return ARRAY_PUSH(&subject->code, placement) ? NULL : error_no_memory();
}

static struct ilmap_error *add_all(struct subject *subject, const struct ilmap_version *const *versions,
				   size_t count)
{
	for (size_t i = 0; i < count; i++)
		TRY(subject_add(subject, versions[i]));
	return NULL;
}

struct ilmap_error *subject_add_listed(struct subject *subject)
{
	for (size_t i = 0; i < ilmap_version_count(subject->map); i++) {
		const struct ilmap_version *version = ilmap_version_at(subject->map, i);
		if (version->module->process == subject->process)
			TRY(subject_add(subject, version));
	}
	return NULL;
}

struct ilmap_error *subject_add_unlisted(struct subject *subject)
{
	const struct ilmap_version *const *versions;
	size_t count;
	TRY(ilmap_resolve_unlisted(subject->resolver, subject->process, &versions, &count));
	return add_all(subject, versions, count);
}

struct ilmap_error *subject_add_image(struct subject *subject, const char *path, uint64_t address,
				      uint64_t file_offset, bool *found)
{
	CLEANUP(freep) char *file = mapping_file(path);
	if (!file)
		return error_no_memory();
	struct mapped_image image;
	TRY(precompiled_mapped(resolver_precompiled(subject->resolver), subject->process, file, address,
			       file_offset, &image));
	*found = image.count > 0;
	return add_all(subject, image.versions, image.count);
}

// The trace's versions were added first, so they are the ones that stay.
static bool repeats(const struct placement *kept, const struct placement *next)
{
	return next->version->index == ILMAP_NONE && kept->version->kind == ILMAP_KIND_PRECOMPILED &&
	       next->address < placement_end(kept) && !version_was_freed(kept->version);
}

struct ilmap_error *subject_sort(struct subject *subject)
{
	struct placements *code = &subject->code;
	if (!placements_sort(code))
		return error_no_memory();
	size_t count = 0;
	ARRAY_FOREACH (next, code) {
		if (!count || !repeats(&code->items[count - 1], next))
			code->items[count++] = *next;
	}
	code->count = count;
	return NULL;
}

bool version_was_freed(const struct ilmap_version *version)
{
	return version->end != ILMAP_END_NONE && version->end != ILMAP_END_EXIT;
}

// Code whose load is unknown counts as there from the start, so two versions can claim one address at one time.
// As in a lookup, a known load wins, and then the earlier unload.
static bool displaces(const struct ilmap_version *version, const struct ilmap_version *other)
{
	if ((version->flags ^ other->flags) & ILMAP_VERSION_LOAD_KNOWN)
		return version->flags & ILMAP_VERSION_LOAD_KNOWN;
	return version_was_freed(version) &&
	       (!version_was_freed(other) || version->unload_ns < other->unload_ns);
}

void subject_keep_moment(struct subject *subject, const int64_t *at_ns)
{
	struct placements *code = &subject->code;
	size_t count = 0;
	ARRAY_FOREACH (next, code) {
		if (at_ns ? !ilmap_version_alive(next->version, *at_ns) : version_was_freed(next->version))
			continue;
		if (!count || placement_end(&code->items[count - 1]) <= next->address)
			code->items[count++] = *next;
		else if (displaces(next->version, code->items[count - 1].version))
			code->items[count - 1] = *next;
	}
	code->count = count;
}

struct ilmap_error *subject_keep_matching(struct subject *subject, const char *pattern)
{
	if (!pattern)
		return NULL;
	struct placements *code = &subject->code;
	size_t count = 0;
	ARRAY_FOREACH (placement, code) {
		bool matches;
		TRY(ilmap_version_matches(placement->version, pattern, &matches));
		if (matches)
			code->items[count++] = *placement;
	}
	code->count = count;
	return NULL;
}

char *mapping_file(const char *path)
{
	return strndup(path, strlen(path) - (text_ends_with(path, DELETED) ? strlen(DELETED) : 0));
}

bool mapping_is_assembly(const char *path)
{
	static const char *const endings[] = {".dll", ".exe", ".dll" DELETED, ".exe" DELETED};
	for (size_t i = 0; i < COUNT_OF(endings); i++) {
		if (text_ends_with(path, endings[i]))
			return true;
	}
	return false;
}

// With W^X, the runtime maps a shared memory file.
bool mapping_is_code_heap(const char *path)
{
	return text_starts_with(path, "//anon") || text_starts_with(path, "[anon") ||
	       text_starts_with(path, "/memfd:") || text_starts_with(path, "/dev/shm/");
}
