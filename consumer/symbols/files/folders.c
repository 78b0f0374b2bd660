#include "consumer/symbols/files/folders.h"

#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/text.h"

// The files of one name form a ring, which the map holds by its last.
struct found_file {
	const char *path;
	struct found_file *next;
};

struct visited {
	struct visited_key {
		uint64_t device, inode;
	} key;
	UT_hash_handle hh;
};

struct walk {
	struct folders *folders;
	struct paths queue;
	struct visited *visited; // Links can lead to a folder twice, or in a circle.
};

static struct ilmap_error *add_root(struct folders *folders, const char *path, bool recursive)
{
	char absolute[PATH_MAX];
	struct stat status;
	if (!realpath(path, absolute) || stat(absolute, &status))
		return errno == ENOMEM ? error_no_memory() : recursive ? error_from_errno("%s", path) : NULL;
	struct search_root root = {.path = arena_strdup(&folders->arena, path),
				   .absolute = arena_strdup(&folders->arena, absolute),
				   .is_file = !S_ISDIR(status.st_mode),
				   .recursive = recursive};
	if (root.is_file && !recursive)
		return NULL;
	return root.path && root.absolute && ARRAY_PUSH(&folders->roots, root) ? NULL : error_no_memory();
}

struct ilmap_error *folders_init(struct folders *folders, const struct ilmap_symbols_options *options)
{
	for (size_t i = 0; i < options->folder_count; i++)
		TRY(add_root(folders, options->folders[i], true));
	if (!options->trace_path)
		return NULL;
	TRY(add_root(folders, options->trace_path, false)); // An LTTng trace is itself a folder.
	char *copy = arena_strdup(&folders->arena, options->trace_path);
	return copy ? add_root(folders, dirname(copy), false) : error_no_memory();
}

void folders_deinit(struct folders *folders)
{
	text_map_clear(&folders->files, NULL);
	array_deinit(&folders->roots);
	arena_deinit(&folders->arena);
}

// A name too long for any file becomes "".
static void fold_case(const char *name, char folded[NAME_MAX + 1])
{
	size_t length = strlen(name) <= NAME_MAX ? strlen(name) : 0;
	for (size_t i = 0; i < length; i++)
		folded[i] = (char)(name[i] >= 'A' && name[i] <= 'Z' ? name[i] - 'A' + 'a' : name[i]);
	folded[length] = '\0';
}

static struct ilmap_error *add_file(struct folders *folders, const char *name, const char *path)
{
	char folded[NAME_MAX + 1];
	fold_case(name, folded);
	struct text_entry *entry = text_map_get(&folders->files, &folders->arena, folded);
	struct found_file *file = ARENA_NEW(&folders->arena, struct found_file, 1);
	if (!entry || !file)
		return error_no_memory();
	struct found_file *last = entry->value;
	*file = (struct found_file){.path = path, .next = last ? last->next : file};
	if (last)
		last->next = file;
	entry->value = file;
	return NULL;
}

static struct ilmap_error *add_entry(struct walk *walk, const char *folder, const struct dirent *entry,
				     bool recursive)
{
	size_t length = strlen(folder);
	char *path = arena_alloc(&walk->folders->arena, length + strlen(entry->d_name) + sizeof("/"), 1);
	if (!path)
		return error_no_memory();
	stpcpy(stpcpy(stpcpy(path, folder), folder[length - 1] == '/' ? "" : "/"), entry->d_name);
	struct stat status;
	bool type_hidden = entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN;
	bool is_folder =
		type_hidden ? !stat(path, &status) && S_ISDIR(status.st_mode) : entry->d_type == DT_DIR;
	if (!is_folder)
		return add_file(walk->folders, entry->d_name, path);
	return !recursive || ARRAY_PUSH(&walk->queue, path) ? NULL : error_no_memory();
}

static int is_child(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

// A folder that cannot be read is as good as empty.
static struct ilmap_error *list_folder(struct walk *walk, const char *folder, bool recursive)
{
	struct stat status;
	if (stat(folder, &status))
		return NULL;
	struct visited_key key = {.device = status.st_dev, .inode = status.st_ino};
	if (HASH_GET(walk->visited, key))
		return NULL;
	if (!HASH_GET_OR_ADD(walk->visited, key))
		return error_no_memory();
	CLEANUP(freep) struct dirent **entries = NULL;
	int count = scandir(folder, &entries, is_child, by_name);
	struct ilmap_error *err = count < 0 && errno == ENOMEM ? error_no_memory() : NULL;
	for (int i = 0; i < count; i++) {
		if (!err)
			err = add_entry(walk, folder, entries[i], recursive);
		free(entries[i]);
	}
	return err;
}

static struct ilmap_error *list_root(struct walk *walk, const struct search_root *root)
{
	if (root->is_file)
		return add_file(walk->folders, path_base_name(root->path), root->absolute);
	walk->queue.count = 0;
	TRY(list_folder(walk, root->absolute, root->recursive));
	for (size_t i = 0; i < walk->queue.count; i++)
		TRY(list_folder(walk, walk->queue.items[i], true));
	return NULL;
}

static struct ilmap_error *list_roots(struct folders *folders)
{
	if (folders->listed)
		return NULL;
	struct walk walk = {.folders = folders};
	struct ilmap_error *err = NULL;
	for (size_t i = 0; i < folders->roots.count && !err; i++)
		err = list_root(&walk, &folders->roots.items[i]);
	array_deinit(&walk.queue);
	HASH_DESTROY(walk.visited, free);
	if (err)
		text_map_clear(&folders->files, NULL);
	folders->listed = !err;
	return err;
}

static struct ilmap_error *append_ring(const struct found_file *last, struct paths *paths)
{
	for (const struct found_file *file = last->next;; file = file->next) {
		if (!ARRAY_PUSH(paths, file->path))
			return error_no_memory();
		if (file == last)
			return NULL;
	}
}

struct ilmap_error *folders_find(struct folders *folders, const char *name, struct paths *paths)
{
	TRY(list_roots(folders));
	char folded[NAME_MAX + 1];
	fold_case(name, folded);
	const struct text_entry *entry = text_map_find(folders->files, folded);
	return entry ? append_ring(entry->value, paths) : NULL;
}

struct ilmap_error *folders_find_all(struct folders *folders, const char *suffix, struct paths *paths)
{
	TRY(list_roots(folders));
	for (const struct text_entry *entry = folders->files; entry; entry = entry->hh.next)
		if (text_ends_with(entry->key, suffix))
			TRY(append_ring(entry->value, paths));
	return NULL;
}

struct ilmap_error *folders_find_given(const struct folders *folders, struct paths *paths)
{
	ARRAY_FOREACH (root, &folders->roots)
		if (root->is_file && !ARRAY_PUSH(paths, root->absolute))
			return error_no_memory();
	return NULL;
}
