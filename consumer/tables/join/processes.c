#include "consumer/tables/join/processes.h"

#include <ctype.h>

#include "base/text.h"
#include "consumer/tables/join/bodies.h"
#include "parsers/system.h"

// Older CoreCLRs call themselves 4.0, as .NET Framework does.
enum {
	FIRST_SELF_NUMBERED_CORE = 5
};

static struct process_record *begin_process(struct join *join, struct pid_entry *entry, int64_t start_ns)
{
	struct process_record *record = ARENA_NEW(&join->map->arena, struct process_record, 1);
	if (!record)
		return NULL;
	*record = (struct process_record){
		.process = {.pid = entry->key, .start_ns = start_ns, .exit_ns = ILMAP_NO_TIME},
	};
	return entry->record = record;
}

static inline struct pid_entry *pid_entry(struct join *join, uint32_t pid)
{
	if (!join->recent_pid || join->recent_pid->key != pid)
		join->recent_pid = HASH_GET_OR_ADD(join->pids, pid);
	struct pid_entry *entry = join->recent_pid;
	return entry && (entry->record || begin_process(join, entry, ILMAP_NO_TIME)) ? entry : NULL;
}

struct process_record *process_of(struct join *join, const struct record *record)
{
	struct pid_entry *entry = pid_entry(join, record->pid);
	if (!entry)
		return NULL;
	struct process_record *process = entry->record;
	if (UNLIKELY(!process->listed)) {
		process->process.index = (uint32_t)join->map->processes.count;
		if (!ARRAY_PUSH(&join->map->processes, &process->process))
			return NULL;
		process->listed = true;
	}
	// A kernel's records have the kernel's pointer size.
	if (UNLIKELY(!process->process.pointer_size) && record->provider != PROVIDER_SYSTEM)
		process->process.pointer_size = record->pointer_size;
	return process;
}

static struct process_record *process_find(struct join *join, uint32_t pid)
{
	struct pid_entry *entry = HASH_GET(join->pids, pid);
	return entry ? entry->record : NULL;
}

static struct process_record *replace_process(struct join *join, struct pid_entry *entry, int64_t time)
{
	bodies_end_process(join, entry->record, time);
	return begin_process(join, entry, time);
}

// Each of these leaves a field that is already known, and takes empty text as unknown. False means no memory.
static bool learn_bytes(struct join *join, const char **field, const char *text)
{
	return *field || !*text || (*field = text_from_bytes(&join->map->arena, text, strlen(text)));
}

static bool learn_utf16(struct join *join, const char **field, struct utf16 text)
{
	return *field || !text.length || (*field = text_from_utf16(&join->map->arena, text));
}

struct ilmap_error *process_system_event(struct join *join, const struct record *record)
{
	struct pid_entry *entry = pid_entry(join, record->pid);
	if (!entry)
		return error_no_memory();
	struct process_record *process = entry->record;
	if (record->id == SYSTEM_PROCESS_START && !(process = replace_process(join, entry, record->time)))
		return error_no_memory();
	if (record->id == SYSTEM_PROCESS_EXIT)
		bodies_end_process(join, process, record->time);
	struct cursor c = cursor_over(record->payload, record->size);
	const char *name = cursor_string(&c), *command_line = cursor_string(&c);
	if (!learn_bytes(join, &process->process.name, name) ||
	    !learn_bytes(join, &process->process.command_line, command_line))
		return error_no_memory();
	return NULL;
}

static const char *os_of_library(const char *path)
{
	if (text_ends_with(path, ".so"))
		return "linux";
	if (text_ends_with(path, ".dylib"))
		return "macos";
	return strchr(path, '\\') ? "windows" : NULL;
}

static const char *describe_runtime(struct arena *arena, const struct clr_runtime *runtime, const char *path)
{
	const uint16_t *version = runtime->library_version, *vm = runtime->vm_version;
	if (runtime->sku == CLR_SKU_FRAMEWORK)
		return arena_printf(arena, ".NET Framework %u.%u.%u", vm[0], vm[1], vm[2]);
	const char *name = runtime->sku == CLR_SKU_MONO ? "Mono" : "CoreCLR";
	if (version[0] >= FIRST_SELF_NUMBERED_CORE)
		return arena_printf(arena, "%s %u.%u.%u", name, version[0], version[1], version[2]);
	const char *framework = "Microsoft.NETCore.App", *folder = strstr(path, framework);
	if (!folder || !folder[strlen(framework)])
		return name;
	folder += strlen(framework) + 1;
	return isdigit((unsigned char)*folder)
		       ? arena_printf(arena, "%s %.*s", name, (int)strcspn(folder, "/\\"), folder)
		       : name;
}

static struct ilmap_error *add_runtime(struct join *join, struct process_record *record,
				       const struct clr_runtime *runtime)
{
	struct ilmap_process *process = &record->process;
	struct arena *arena = &join->map->arena;
	const char *path = text_from_utf16(arena, runtime->path);
	const char *name = path ? describe_runtime(arena, runtime, path) : NULL;
	if (name && process->runtime && !strstr(process->runtime, name))
		name = arena_printf(arena, "%s, %s", process->runtime, name);
	else if (name && process->runtime)
		name = process->runtime;
	if (!name || !learn_utf16(join, &process->command_line, runtime->command_line))
		return error_no_memory();
	process->runtime = name;
	if (!process->os)
		process->os = os_of_library(path);
	if (runtime->sku == CLR_SKU_CORE)
		record->core_major = MAX_OF(record->core_major, runtime->library_version[0]);
	record->runtimes[record->runtime_count++].instance = runtime->instance;
	return NULL;
}

struct ilmap_error *process_runtime_information(struct join *join, const struct event *event)
{
	struct clr_runtime runtime;
	if (!clr_runtime_decode(event->payload, &runtime))
		return join_bad_payload(join, event);
	struct process_record *process = event->process;
	size_t index = 0;
	while (index < process->runtime_count && process->runtimes[index].instance != runtime.instance)
		index++;
	bool starting = event->occasion == CLR_LOAD;
	// A runtime starts once, so without the system's own events this is the only sign of a reused pid.
	bool started_before =
		process->exiting || (index < process->runtime_count && process->runtimes[index].start_seen);
	if (starting && started_before && event->record->pid != RECORD_NO_PID) {
		if (!replace_process(join, join->recent_pid, event->record->time) ||
		    !(process = process_of(join, event->record)))
			return error_no_memory();
		index = 0;
	}
	if (index == MAX_RUNTIMES)
		return NULL;
	process->runtimes[index].start_seen |= starting;
	return index == process->runtime_count ? add_runtime(join, process, &runtime) : NULL;
}

static bool learn_word(struct join *join, const char **field, struct utf16 text)
{
	if (!text.length || utf16_equals(text, "Unknown"))
		return true;
	char *word = text_from_utf16(&join->map->arena, text);
	for (char *letter = word; letter && *letter; letter++) {
		if (*letter >= 'A' && *letter <= 'Z')
			*letter += 'a' - 'A';
	}
	return (*field = word);
}

struct ilmap_error *process_information(struct join *join, const struct event *event)
{
	struct clr_process info;
	if (!clr_process_decode(event->payload, &info))
		return join_bad_payload(join, event);
	struct ilmap_process *process = &event->process->process;
	if (!learn_utf16(join, &process->command_line, info.command_line) ||
	    !learn_word(join, &process->os, info.os) || !learn_word(join, &process->arch, info.arch))
		return error_no_memory();
	return NULL;
}

void process_rundown_event(const struct event *event, enum clr_event kind)
{
	struct process_record *record = event->process;
	record->rundown_thread = event->record->thread;
	if (kind == CLR_RUNDOWN_BEGIN)
		record->rundown_gap = false;
	else if (kind != CLR_RUNDOWN_COMPLETE)
		record->process.rundown = MAX_OF(record->process.rundown, ILMAP_RUNDOWN_PARTIAL);
	// A full buffer can cut a rundown and still let its last event through.
	else if (record->process.rundown != ILMAP_RUNDOWN_NONE && !record->rundown_gap)
		record->process.rundown = ILMAP_RUNDOWN_COMPLETE;
}

void process_loss(struct join *join, const struct record *loss)
{
	struct process_record *record = loss->pid == RECORD_NO_PID && join->recent_pid
						? join->recent_pid->record
						: process_find(join, loss->pid);
	if (record && loss->kind != RECORD_UNPLACED_LOSS &&
	    (loss->thread == RECORD_NO_THREAD || loss->thread == record->rundown_thread))
		record->rundown_gap = true;
}

void processes_publish(struct join *join)
{
	const struct trace_facts *facts = &join->sink.facts;
	ARRAY_FOREACH (item, &join->map->processes) {
		struct ilmap_process *process = *item;
		if (!process->os)
			process->os = facts->os;
		if (!process->arch)
			process->arch = facts->arch;
		// A 64-bit Windows also runs 32-bit processes.
		if (process->arch && strcmp(process->arch, "x64") == 0 &&
		    process->pointer_size == sizeof(uint32_t))
			process->arch = "x86";
	}
}

void processes_deinit(struct join *join)
{
	// A process that has lost its pid has ended, and has no burst.
	for (struct pid_entry *entry = join->pids; entry; entry = entry->hh.next) {
		if (entry->record)
			array_deinit(&entry->record->burst.versions);
	}
	HASH_DESTROY(join->pids, free);
	join->recent_pid = NULL;
}
