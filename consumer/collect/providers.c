#include "consumer/collect/providers.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

#define KEYWORD_GC UINT64_C(0x1)
#define KEYWORD_LOADER UINT64_C(0x8)
#define KEYWORD_JIT UINT64_C(0x10)
#define KEYWORD_CONTENTION UINT64_C(0x4000)
#define KEYWORD_EXCEPTION UINT64_C(0x8000)
#define KEYWORD_IL_MAPS UINT64_C(0x20000)
#define KEYWORD_TYPES UINT64_C(0x80000)
#define KEYWORD_TYPE_NAMES UINT64_C(0x1000000)
#define KEYWORD_ENTRY_POINTS UINT64_C(0x2000000000)
#define KEYWORD_METHOD_DETAILS UINT64_C(0x4000000000)
#define PRIVATE_KEYWORD_RICH_DEBUG_INFO UINT64_C(0x40000)

enum {
	LEVEL_INFORMATIONAL = 4,
	LEVEL_VERBOSE = 5,
	DEFAULT_BUFFER_MIB = 256,
	OWN_PROVIDERS = 3,
	MAX_LIST_LENGTH = 4000, // Any such list fits the 64 KiB of a message.
};

static const struct {
	enum ilmap_collect_events events;
	uint64_t keywords;
} extras[] = {
	{ILMAP_COLLECT_ALLOC, KEYWORD_GC},
	{ILMAP_COLLECT_EXCEPTIONS, KEYWORD_EXCEPTION},
	{ILMAP_COLLECT_CONTENTION, KEYWORD_CONTENTION},
	{ILMAP_COLLECT_INLINES, KEYWORD_METHOD_DETAILS | KEYWORD_TYPES | KEYWORD_TYPE_NAMES},
};

static uint32_t buffer_mib(const struct ilmap_collect_options *options)
{
	return options->buffer_mib ? options->buffer_mib : DEFAULT_BUFFER_MIB;
}

// The runtime heeds only one mention of a provider, so a second is merged into the first.
static void add_provider(struct ipc_provider *providers, size_t *count, struct ipc_provider provider)
{
	for (struct ipc_provider *known = providers; known < providers + *count; known++) {
		if (strcasecmp(known->name, provider.name) == 0) {
			known->keywords |= provider.keywords;
			known->level = MAX_OF(known->level, provider.level);
			known->arguments = provider.arguments ? provider.arguments : known->arguments;
			return;
		}
	}
	providers[(*count)++] = provider;
}

// An empty or missing field keeps its default.
static bool parse_number(const char *text, int base, uint64_t limit, uint64_t *ret)
{
	if (!text || !*text || strcmp(text, "*") == 0)
		return true;
	char *end;
	errno = 0;
	*ret = strtoull(text, &end, base);
	return isxdigit((unsigned char)*text) && !*end && !errno && *ret <= limit;
}

static struct ilmap_error *add_users_providers(char *list, struct ipc_provider *providers, size_t *count)
{
	for (char *text; (text = strsep(&list, ","));) {
		text += strspn(text, " ");
		struct ipc_provider provider = {.name = strsep(&text, ":"), .keywords = UINT64_MAX};
		uint64_t level = LEVEL_VERBOSE;
		if (!*provider.name || !parse_number(strsep(&text, ":"), 16, UINT64_MAX, &provider.keywords) ||
		    !parse_number(strsep(&text, ":"), 10, LEVEL_VERBOSE, &level))
			return error_new(
				ERROR_ARGUMENT,
				"provider \"%s\" is not NAME[:HEX_KEYWORDS[:LEVEL[:KEY=VALUE;...]]], with a level up to 5",
				provider.name);
		provider.level = (uint32_t)level;
		provider.arguments = text;
		add_provider(providers, count, provider);
	}
	return NULL;
}

struct ilmap_error *live_session(struct arena *arena, const struct ilmap_collect_options *options,
				 struct ipc_session *ret)
{
	size_t list_length = options->providers ? strlen(options->providers) : 0, count = 0;
	if (list_length > MAX_LIST_LENGTH)
		return error_new(ERROR_LIMIT, "the list of providers is past the limit of %d bytes",
				 MAX_LIST_LENGTH);
	struct ipc_provider *providers = ARENA_NEW(arena, struct ipc_provider, OWN_PROVIDERS + list_length);
	char *list = list_length ? arena_strdup(arena, options->providers) : NULL;
	if (!providers || (list_length && !list))
		return error_no_memory();
	uint64_t keywords = KEYWORD_LOADER | KEYWORD_JIT | KEYWORD_IL_MAPS | KEYWORD_ENTRY_POINTS;
	for (size_t i = 0; i < COUNT_OF(extras); i++)
		keywords |= options->events & extras[i].events ? extras[i].keywords : 0;
	providers[count++] =
		(struct ipc_provider){"Microsoft-Windows-DotNETRuntime", NULL, keywords, LEVEL_VERBOSE};
	if (options->events & ILMAP_COLLECT_CPU)
		providers[count++] = (struct ipc_provider){"Microsoft-DotNETCore-SampleProfiler", NULL, 0,
							   LEVEL_INFORMATIONAL};
	if (options->events & ILMAP_COLLECT_INLINES)
		providers[count++] =
			(struct ipc_provider){"Microsoft-Windows-DotNETRuntimePrivate", NULL,
					      PRIVATE_KEYWORD_RICH_DEBUG_INFO, LEVEL_INFORMATIONAL};
	TRY(add_users_providers(list, providers, &count));
	*ret = (struct ipc_session){
		.providers = providers,
		.provider_count = count,
		.buffer_mib = buffer_mib(options),
		.rundown = !options->no_rundown,
		// Tables need no stacks, and walking one for each method event slows the target.
		.stacks = list || options->events & ~(uint32_t)ILMAP_COLLECT_INLINES,
	};
	return NULL;
}

struct ipc_session rundown_session(const struct ilmap_collect_options *options)
{
	// A session must name a provider, but nothing has to offer it.
	static const struct ipc_provider silent = {"ilmap-rundown", NULL, 0, LEVEL_INFORMATIONAL};
	return (struct ipc_session){.providers = &silent,
				    .provider_count = 1,
				    .buffer_mib = buffer_mib(options),
				    .rundown = true,
				    .stacks = true};
}
