#include "consumer/symbols/files/il_map.h"

#include <errno.h>
#include <fcntl.h>

#include "base/text.h"
#include "consumer/symbols/files/json_text.h"
#include "parsers/image/pdb.h"

#define SCHEMA "ilmap-il-map/1"
#define FILE_LIMIT (256 * MIB)
#define READ_SIZE (64 * KIB)
#define HEX_DIGITS "0123456789abcdefABCDEF"

struct il_map {
	struct arena arena;
	size_t count;
	struct il_rewrite rewrites[]; // By token.
};

// An absent or null value gives ILMAP_NONE, unless it is required.
static struct ilmap_error *read_number(json_t *object, const char *key, bool required, uint32_t *ret)
{
	json_t *value = json_object_get(object, key);
	*ret = ILMAP_NONE;
	if (!required && (!value || json_is_null(value)))
		return NULL;
	if (!json_is_integer(value) || json_integer_value(value) < 0 || json_integer_value(value) > INT32_MAX)
		return error_new(ERROR_FORMAT, "\"%s\" must be a whole number from 0 to %d", key, INT32_MAX);
	*ret = (uint32_t)json_integer_value(value);
	return NULL;
}

static bool is_hex(const char *text, size_t digits)
{
	return strlen(text) == digits && strspn(text, HEX_DIGITS) == digits;
}

static struct ilmap_error *read_token(json_t *method, uint32_t *ret)
{
	const char *text = json_string_value(json_object_get(method, "token"));
	bool well_formed =
		text && strncasecmp(text, "0x", 2) == 0 && (is_hex(text + 2, 7) || is_hex(text + 2, 8));
	*ret = well_formed ? (uint32_t)strtoul(text, NULL, 16) : 0;
	if (token_table(*ret) != TABLE_METHOD_DEF)
		return error_new(ERROR_FORMAT, "\"token\" must be a method's, such as \"0x06000012\"");
	return NULL;
}

static int compare_moves(const void *left, const void *right)
{
	const struct il_move *a = left, *b = right;
	return a->new_offset != b->new_offset ? COMPARE(a->new_offset, b->new_offset)
					      : COMPARE(a->old_offset, b->old_offset);
}

static struct ilmap_error *read_moves(json_t *offsets, struct arena *arena, struct il_rewrite *rewrite)
{
	size_t count = json_array_size(offsets);
	if (!count)
		return error_new(ERROR_FORMAT, "\"offsets\" must be a list of at least one {\"old\", \"new\"}");
	struct il_move *moves = ARENA_NEW(arena, struct il_move, count);
	if (!moves)
		return error_no_memory();
	for (size_t i = 0; i < count; i++) {
		json_t *pair = json_array_get(offsets, i);
		TRY(error_in(read_number(pair, "old", true, &moves[i].old_offset), "offsets[%zu]", i));
		TRY(error_in(read_number(pair, "new", true, &moves[i].new_offset), "offsets[%zu]", i));
		if (moves[i].new_offset >= rewrite->il_size)
			return error_new(ERROR_FORMAT, "offsets[%zu]: \"new\" must be below \"il_size\"", i);
	}
	qsort(moves, count, sizeof(*moves), compare_moves);
	rewrite->moves = moves;
	rewrite->move_count = count;
	return NULL;
}

static struct ilmap_error *read_rewrite(json_t *method, struct arena *arena, struct il_rewrite *ret)
{
	const char *module = NULL, *pdb_id = NULL;
	int runtime_has_map = -1;
	json_t *unchecked, *offsets;
	json_error_t problem;
	errno = 0; // jansson reports a failed allocation as a wrong key.
	// A misspelt key would widen what the entry applies to, so unknown ones are refused.
	if (json_unpack_ex(method, &problem, JSON_STRICT, "{s?s s?s s:o s?o s?o s?b s:o}", "module", &module,
			   "pdb_id", &pdb_id, "token", &unchecked, "il_version", &unchecked, "il_size",
			   &unchecked, "runtime_has_map", &runtime_has_map, "offsets", &offsets))
		return errno == ENOMEM ? error_no_memory() : error_new(ERROR_FORMAT, "%s", problem.text);
	if (!module && !pdb_id)
		return error_new(ERROR_FORMAT, "\"module\" or \"pdb_id\" is needed");
	if (pdb_id && !is_hex(pdb_id, PDB_ID_SIZE - 1))
		return error_new(ERROR_FORMAT, "\"pdb_id\" must be 32 hexadecimal digits");
	*ret = (struct il_rewrite){.runtime_has_map = runtime_has_map < 0 ? ILMAP_UNKNOWN
						      : runtime_has_map	  ? ILMAP_YES
									  : ILMAP_NO};
	if ((module && !(ret->module = arena_strdup(arena, path_base_name(module)))) ||
	    (pdb_id && !(ret->pdb_id = arena_strdup(arena, pdb_id))))
		return error_no_memory();
	TRY(read_token(method, &ret->token));
	TRY(read_number(method, "il_version", runtime_has_map == 0, &ret->il_version));
	TRY(read_number(method, "il_size", false, &ret->il_size));
	return read_moves(offsets, arena, ret);
}

static int compare_rewrites(const void *left, const void *right)
{
	return COMPARE(((const struct il_rewrite *)left)->token, ((const struct il_rewrite *)right)->token);
}

struct ilmap_error *il_map_parse(const void *bytes, size_t size, struct il_map **ret)
{
	json_auto_t *root = NULL;
	TRY(json_text_parse(bytes, size, &root));
	const char *schema = json_string_value(json_object_get(root, "schema"));
	if (!schema)
		return error_new(ERROR_FORMAT, "\"schema\" must be \"" SCHEMA "\"");
	if (strcmp(schema, SCHEMA) != 0)
		return error_new(ERROR_UNSUPPORTED, "the schema is \"%s\", not \"" SCHEMA "\"", schema);
	json_t *methods = json_object_get(root, "methods");
	if (!json_is_array(methods))
		return error_new(ERROR_FORMAT, "\"methods\" must be a list");
	struct il_map *map = calloc(1, sizeof(*map) + json_array_size(methods) * sizeof(map->rewrites[0]));
	if (!map)
		return error_no_memory();
	for (; map->count < json_array_size(methods); map->count++) {
		struct ilmap_error *err = read_rewrite(json_array_get(methods, map->count), &map->arena,
						       &map->rewrites[map->count]);
		if ((err = error_in(err, "methods[%zu]", map->count))) {
			il_map_destroy(map);
			return err;
		}
	}
	qsort(map->rewrites, map->count, sizeof(*map->rewrites), compare_rewrites);
	*ret = map;
	return NULL;
}

// The user names this file, so it may be a pipe.
struct ilmap_error *il_map_read(const char *path, struct il_map **ret)
{
	CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_from_errno("%s", path);
	CLEANUP(array_deinit) struct bytes text = {0};
	for (ssize_t size = -1; size;) {
		if (text.count > FILE_LIMIT)
			return error_new(ERROR_LIMIT, "%s: larger than 256 MiB", path);
		if (!ARRAY_RESERVE(&text, READ_SIZE))
			return error_no_memory();
		if ((size = read(fd, text.items + text.count, READ_SIZE)) >= 0)
			text.count += (size_t)size;
		else if (errno != EINTR)
			return error_from_errno("%s", path);
	}
	return error_in(il_map_parse(text.items, text.count, ret), "%s", path);
}

void il_map_destroy(struct il_map *map)
{
	if (map)
		arena_deinit(&map->arena);
	free(map);
}

static bool is_for_module(const struct il_rewrite *rewrite, const struct ilmap_module *module)
{
	if (rewrite->pdb_id)
		return strcasecmp(rewrite->pdb_id, module->pdb_id) == 0;
	return module->path && strcasecmp(rewrite->module, path_base_name(module->path)) == 0;
}

const struct il_rewrite *il_map_find(const struct il_map *map, const struct ilmap_module *module,
				     uint32_t token, uint32_t il_version, uint32_t il_size)
{
	if (!map)
		return NULL;
	// Those that name the version come before those that name none.
	const struct il_rewrite *found[2] = {0};
	size_t counts[2] = {0};
	for (size_t at = PARTITION_POINT(i, map->count, map->rewrites[i].token < token);
	     at < map->count && map->rewrites[at].token == token; at++) {
		const struct il_rewrite *rewrite = &map->rewrites[at];
		bool for_any_version = rewrite->il_version == ILMAP_NONE;
		bool sizes_differ =
			il_size != ILMAP_NONE && rewrite->il_size != ILMAP_NONE && il_size != rewrite->il_size;
		if (is_for_module(rewrite, module) && !sizes_differ &&
		    (for_any_version || rewrite->il_version == il_version)) {
			found[for_any_version] = rewrite;
			counts[for_any_version]++;
		}
	}
	size_t best = counts[0] ? 0 : 1;
	return counts[best] == 1 ? found[best] : NULL;
}

uint32_t il_rewrite_old_offset(const struct il_rewrite *rewrite, uint32_t new_offset)
{
	size_t at_or_below =
		PARTITION_POINT(i, rewrite->move_count, rewrite->moves[i].new_offset <= new_offset);
	return at_or_below && new_offset < rewrite->il_size ? rewrite->moves[at_or_below - 1].old_offset
							    : ILMAP_NONE;
}
