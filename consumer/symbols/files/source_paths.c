#include "consumer/symbols/files/source_paths.h"

#include "base/text.h"
#include "base/writer.h"

static bool is_separator(char character)
{
	return character == '/' || character == '\\';
}

static bool is_letter(char character)
{
	return (character | ' ') >= 'a' && (character | ' ') <= 'z';
}

static bool is_windows_path(const char *path)
{
	return (is_letter(path[0]) && path[1] == ':') || text_starts_with(path, "\\\\");
}

static bool has_prefix(const char *path, const char *prefix, size_t length, bool ignore_case)
{
	for (size_t i = 0; i < length; i++) {
		bool same_letter = ignore_case && is_letter(path[i]) && (path[i] ^ prefix[i]) == ' ';
		if (path[i] != prefix[i] && !same_letter && !(is_separator(path[i]) && is_separator(prefix[i])))
			return false;
	}
	return true;
}

static size_t length_without_last_separators(const char *path)
{
	size_t length = strlen(path);
	while (length && is_separator(path[length - 1]))
		length--;
	return length;
}

const char *source_path_moved(struct source_maps maps, struct arena *arena, const char *path)
{
	for (const struct ilmap_source_map *map = maps.items; maps.count--; map++) {
		size_t from = length_without_last_separators(map->from),
		       to = length_without_last_separators(map->to);
		if (!has_prefix(path, map->from, from, is_windows_path(path)) ||
		    (path[from] && !is_separator(path[from])))
			continue;
		// An empty `to` leaves a relative path.
		const char *rest = path + from + (!*map->to && path[from]);
		char *moved = arena_printf(arena, "%.*s%s", (int)to, map->to, rest);
		for (char *at = moved ? moved + to : NULL; at && *at; at++)
			if (is_separator(*at))
				*at = is_windows_path(map->to) && strchr(map->to, '\\') ? '\\' : '/';
		return moved;
	}
	return path;
}

static void write_url_path(struct writer *w, const char *path)
{
	for (; *path; path++) {
		if (is_separator(*path))
			write_text(w, "/");
		else if (is_letter(*path) || strchr("0123456789-._~", *path))
			write_bytes(w, path, 1);
		else
			write_format(w, "%%%02X", (uint8_t)*path);
	}
}

// A pattern is a whole path, or a prefix and a star. Case does not count, and the longest match wins.
bool source_path_url(json_t *link, struct arena *arena, const char *path, const char **ret)
{
	const char *pattern, *best = NULL;
	size_t best_length = 0, path_length = strlen(path);
	json_t *url, *documents = json_object_get(link, "documents");
	json_object_foreach (documents, pattern, url) {
		bool is_prefix = text_ends_with(pattern, "*");
		size_t length = strlen(pattern) - is_prefix;
		if (json_is_string(url) && is_prefix == (strchr(json_string_value(url), '*') != NULL) &&
		    (is_prefix || length == path_length) && (!best || length > best_length) &&
		    has_prefix(path, pattern, length, true)) {
			best = json_string_value(url);
			best_length = length;
		}
	}
	*ret = NULL;
	if (!best)
		return true;
	CLEANUP(writer_deinit) struct writer w = {0};
	const char *star = strchrnul(best, '*');
	write_bytes(&w, best, (size_t)(star - best));
	write_url_path(&w, path + best_length);
	write_text(&w, *star ? star + 1 : "");
	return !w.failed && (*ret = text_from_bytes(arena, w.bytes.items, w.bytes.count));
}
