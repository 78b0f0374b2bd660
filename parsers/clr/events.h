// The runtime's method, map and module payloads, whatever container they came in. Fields are little-endian and
// unpadded, and a new version of an event only appends, so the length tells what is there. Each decoder gives
// false for a payload that is too short. What it gives points into the payload.
#pragma once

#include "base/cursor.h"
#include "parsers/records.h"

enum clr_event {
	CLR_OTHER,
	CLR_METHOD,
	CLR_METHOD_VERBOSE,
	CLR_MAP,
	CLR_MODULE,
	CLR_ASSEMBLY,
	CLR_JITTING_STARTED,
	CLR_ENTRY_POINT,
	CLR_STUB_GENERATED,
	CLR_RICH_DEBUG_INFO,
	CLR_METHOD_DETAILS,
	CLR_BULK_TYPE,
	CLR_RUNTIME_INFORMATION,
	CLR_PROCESS_INFO,
	CLR_RUNDOWN_BEGIN,
	CLR_RUNDOWN_COMPLETE,
};

// Why an event tells of a method, map, module or assembly.
enum clr_occasion {
	CLR_LOAD,
	CLR_UNLOAD,
	CLR_START_RUNDOWN,
	CLR_END_RUNDOWN,
};

struct clr_meaning {
	uint8_t event;	  // enum clr_event
	uint8_t occasion; // enum clr_occasion
};

// One id means different things in different providers.
extern const struct clr_meaning clr_meanings[PROVIDER_COUNT][EVENT_ID_LIMIT];

static inline struct clr_meaning clr_meaning(enum provider provider, uint32_t id)
{
	return id < EVENT_ID_LIMIT ? clr_meanings[provider][id] : (struct clr_meaning){CLR_OTHER, CLR_LOAD};
}

// The ClrInstanceID of Mono. It proves nothing alone: on Windows, CoreCLR and .NET Framework often have it too.
enum {
	CLR_INSTANCE_MONO = 9
};

enum clr_method_flags {
	CLR_METHOD_DYNAMIC = 0x1,
	CLR_METHOD_GENERIC = 0x2,
	CLR_METHOD_SHARED_GENERIC = 0x4,
	CLR_METHOD_JITTED = 0x8,
	CLR_METHOD_HELPER = 0x10,
	CLR_METHOD_TIER_SHIFT = 7,
	CLR_METHOD_TIER_MASK = 0x7,
	CLR_METHOD_COLD = 0x10000000,
};

struct clr_method {
	uint64_t method_id, module_id, start;
	uint32_t size, token, flags;
	struct utf16 type, name, signature; // Their bytes are NULL in a plain event.
	uint16_t instance;
	uint64_t native_version;
};

bool clr_method_decode(struct cursor c, bool verbose, struct clr_method *ret);

// Finding the ends of its names is most of the work of decoding a verbose method event. This does that part
// alone, and gives the lengths packed, or 0.
uint64_t clr_method_measure(struct cursor c);
// `lengths` is what clr_method_measure gave for the same payload, or 0.
bool clr_method_decode_measured(struct cursor c, bool verbose, uint64_t lengths, struct clr_method *ret);

// CoreCLR and .NET Framework stop a map here, and say nothing of it.
enum {
	CLR_MAP_CAP = 7000
};

struct clr_map {
	uint64_t method_id;
	// From .NET 7 on, the native version. Before, the IL version in a live map, and always 0 in a rundown.
	uint64_t rejit_id;
	uint16_t count;
	const uint8_t *il_offsets, *native_offsets; // 32 bits each.
	uint16_t instance;
	bool has_il_version;
	uint64_t il_version;
};

bool clr_map_decode(struct cursor c, struct clr_map *ret);

enum {
	CLR_GUID_SIZE = 16
};

struct clr_module {
	uint64_t module_id, assembly_id;
	uint32_t flags;
	struct utf16 path, pdb_path;
	uint16_t instance;
	const uint8_t *pdb_guid; // NULL in old versions.
	uint32_t pdb_age;
};

bool clr_module_decode(struct cursor c, struct clr_module *ret);

enum {
	CLR_ASSEMBLY_COLLECTIBLE = 0x8
};

struct clr_assembly {
	uint64_t assembly_id;
	uint32_t flags;
	struct utf16 name;
	uint16_t instance;
};

bool clr_assembly_decode(struct cursor c, struct clr_assembly *ret);

// The names that follow these bytes come again in the load event.
enum {
	CLR_JITTING_STARTED_SIZE = 24
};

struct clr_jitting_started {
	uint64_t method_id;
	uint32_t il_size;
};

bool clr_jitting_started_decode(struct cursor c, struct clr_jitting_started *ret);

// R2RGetEntryPoint tells of a precompiled method without its size, module or token. A start of 0 means none.
bool clr_entry_point_decode(struct cursor c, struct clr_method *ret);

struct clr_stub {
	uint64_t method_id;
	struct utf16 target_type, target_name;
};

bool clr_stub_decode(struct cursor c, struct clr_stub *ret);

enum clr_sku {
	CLR_SKU_FRAMEWORK = 1,
	CLR_SKU_CORE = 2,
	CLR_SKU_MONO = 4,
};

struct clr_runtime {
	uint16_t instance, sku;
	uint16_t library_version[4], vm_version[4];
	struct utf16 command_line, path;
};

bool clr_runtime_decode(struct cursor c, struct clr_runtime *ret);

struct clr_process {
	struct utf16 command_line, os, arch; // The last two are empty before .NET 5.
};

bool clr_process_decode(struct cursor c, struct clr_process *ret);
