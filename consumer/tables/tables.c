#include "consumer/tables/tables.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/sort.h"
#include "base/text.h"
#include "base/writer.h"
#include "consumer/tables/index.h"

enum {
	MESSAGES_PER_CODE = 8,
	PIDS_TO_LIST = 20,
};

struct ilmap_error *tables_create(struct ilmap **ret)
{
	CLEANUP(ilmap_closep) struct ilmap *map = calloc(1, sizeof(*map));
	if (!map || !(map->index = index_create()))
		return error_no_memory();
	map->trace = (struct ilmap_trace){.start_utc_ns = ILMAP_NO_TIME, .cut_ns = ILMAP_NO_TIME};
	*ret = TAKE(map);
	return NULL;
}

void ilmap_close(struct ilmap *map)
{
	if (!map)
		return;
	index_destroy(map->index);
	array_deinit(&map->processes);
	array_deinit(&map->modules);
	array_deinit(&map->versions);
	array_deinit(&map->losses);
	array_deinit(&map->diagnostics);
	arena_deinit(&map->arena);
	arena_deinit(&map->code);
	free(map);
}

struct ilmap_error *tables_warn(struct ilmap *map, const char *code, const char *format, va_list arguments)
{
	size_t earlier = 0;
	ARRAY_FOREACH (diagnostic, &map->diagnostics)
		earlier += strcmp(diagnostic->code, code) == 0;
	if (earlier > MESSAGES_PER_CODE)
		return NULL;
	struct ilmap_diagnostic diagnostic = {.code = code,
					      .message = "further messages of this kind are left out"};
	if (earlier < MESSAGES_PER_CODE) {
		char *text;
		int length = vasprintf(&text, format, arguments);
		if (length < 0)
			return error_no_memory();
		diagnostic.message = text_from_bytes(&map->arena, text, (size_t)length);
		free(text);
	}
	return diagnostic.message && ARRAY_PUSH(&map->diagnostics, diagnostic) ? NULL : error_no_memory();
}

static struct ilmap_error *no_such_process(const struct ilmap *map, uint32_t pid)
{
	CLEANUP(writer_deinit) struct writer list = {0};
	size_t listed = 0;
	ARRAY_FOREACH (process, &map->processes) {
		if ((*process)->pid != ILMAP_NONE && listed++ < PIDS_TO_LIST)
			write_format(&list, "%s%" PRIu32, listed > 1 ? ", " : "; it has ", (*process)->pid);
	}
	write_bytes(&list, "", 1);
	if (list.failed)
		return error_no_memory();
	return error_new(ERROR_ARGUMENT, "the trace has no process %" PRIu32 "%s%s", pid,
			 (char *)list.bytes.items, listed > PIDS_TO_LIST ? ", and more" : "");
}

static struct ilmap_error *keep_process(struct ilmap *map, uint32_t pid)
{
	bool present = false;
	ARRAY_FOREACH (process, &map->processes)
		present |= (*process)->pid == pid;
	if (!present)
		return no_such_process(map, pid);
	ARRAY_KEEP_IF(&map->processes, process, (*process)->pid == pid);
	ARRAY_KEEP_IF(&map->modules, module, (*module)->process->pid == pid);
	ARRAY_KEEP_IF(&map->versions, version, (*version)->module->process->pid == pid);
	ARRAY_KEEP_IF(&map->losses, loss, loss->pid == pid || loss->pid == ILMAP_NONE);
	return NULL;
}

static uint64_t time_key(const struct ilmap_version *version)
{
	return sort_key_signed(version->seen_ns);
}

static uint64_t start_key(const struct ilmap_version *version)
{
	return version->start;
}

static uint64_t pid_key(const struct ilmap_version *version)
{
	return version->module->process->pid;
}

static bool sort_versions_by(struct sort_item *items, size_t count,
			     uint64_t (*key)(const struct ilmap_version *))
{
	for (size_t i = 0; i < count; i++)
		items[i].key = key(items[i].pointer);
	return sort_by_key(items, count);
}

static struct ilmap_error *order_versions(struct ilmap *map)
{
	size_t count = map->versions.count;
	struct ilmap_version **versions = map->versions.items;
	CLEANUP(freep) struct sort_item *items = alloc_large(count * sizeof(*items));
	if (!items)
		return error_no_memory();
	// The join lists versions in time order, unless the trace broke the promise of a watermark.
	bool in_time_order = true;
	for (size_t i = 0; i < count; i++) {
		items[i] = (struct sort_item){.key = versions[i]->start, .pointer = versions[i]};
		in_time_order &= i == 0 || versions[i - 1]->seen_ns <= versions[i]->seen_ns;
		map->has_entry_points |= versions[i]->flags & ILMAP_VERSION_ENTRY_ONLY;
	}
	bool sorted = in_time_order ? sort_by_key(items, count)
				    : sort_versions_by(items, count, time_key) &&
					      sort_versions_by(items, count, start_key);
	if (!sorted || (map->processes.count > 1 && !sort_versions_by(items, count, pid_key)))
		return error_no_memory();
	for (size_t i = 0; i < count; i++) {
		versions[i] = items[i].pointer;
		versions[i]->index = (uint32_t)i;
	}
	return NULL;
}

struct ilmap_error *tables_finish(struct ilmap *map, uint32_t pid)
{
	if (pid)
		TRY(keep_process(map, pid));
	for (size_t i = 0; i < map->processes.count; i++)
		map->processes.items[i]->index = (uint32_t)i;
	for (size_t i = 0; i < map->modules.count; i++)
		map->modules.items[i]->index = (uint32_t)i;
	index_reset(map->index);
	return order_versions(map);
}
