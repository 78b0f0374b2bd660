// What a trace tells: processes, modules, and code versions with their tables.
// Every pointer lives as long as the struct ilmap that it came from. A NULL string is unknown.
#ifndef ILMAP_TABLES_H
#define ILMAP_TABLES_H

#include <ilmap/common.h>

/** Read-only once open, so threads may share it. */
struct ilmap;

struct ilmap_trace {
	const char *format; /**< "nettrace", "netperf", "etl" or "ctf"; a dump keeps that of its trace. */
	uint32_t format_version;
	bool complete; /**< The input was neither cut nor damaged. */
	bool filtered; /**< Code is left out: by a dump of some methods only, or a stream that forgot it. */
	uint64_t events, lost_events, map_events, orphan_maps;
	int64_t start_utc_ns; /**< Since 1970, or ILMAP_NO_TIME. */
	uint64_t start_ticks,
		ticks_per_second; /**< The start on the trace's own clock; 0 per second is unknown. */
	int64_t end_ns;		  /**< The time of the latest event. */
	/** For a cut trace or a stream, the time from which events may be missing; else ILMAP_NO_TIME. */
	int64_t cut_ns;
};

enum ilmap_rundown {
	ILMAP_RUNDOWN_NONE,
	ILMAP_RUNDOWN_PARTIAL,
	ILMAP_RUNDOWN_COMPLETE,
};

/** One lifetime of a pid. */
struct ilmap_process {
	uint32_t index;
	uint32_t pid;	       /**< Or ILMAP_NONE. */
	uint32_t pointer_size; /**< 0 is unknown. */
	enum ilmap_rundown rundown;
	const char *runtime; /**< Such as "CoreCLR 10.0.12"; several are joined by ", ". */
	const char *os;	     /**< "linux", "windows", "macos", or the runtime's own word in lower case. */
	const char *arch;    /**< "x64", "x86", "arm64", "arm32", or the runtime's own word in lower case. */
	const char *name, *command_line;
	int64_t start_ns, exit_ns; /**< Or ILMAP_NO_TIME. */
	bool loads_recorded;	   /**< The trace has live method loads of this process. */
	bool maps_recorded;	   /**< The same for live maps. */
};

enum ilmap_module_flags {
	ILMAP_MODULE_DYNAMIC = 0x4,
	ILMAP_MODULE_READY_TO_RUN = 0x20,
};

enum ilmap_fact {
	ILMAP_UNKNOWN,
	ILMAP_NO,
	ILMAP_YES,
};

/** One lifetime of a module id. */
struct ilmap_module {
	/** ILMAP_NONE for a stand-in: no event describes the module, so only `process` and `id` are known. */
	uint32_t index;
	uint32_t flags; /**< The runtime's, among them enum ilmap_module_flags. */
	const struct ilmap_process *process;
	uint64_t id;
	const char *path, *assembly;
	const char *pdb_path;
	/** The GUID as 32 lower-case digits, in the order of a symbol store; empty when unknown. */
	char pdb_id[33];
	uint32_t pdb_age;
	uint32_t runtime_instance;
	enum ilmap_fact collectible;
	int64_t load_ns, unload_ns; /**< Or ILMAP_NO_TIME. */
};

/** The runtime's markers, which stand where an IL offset would. */
enum ilmap_il_marker {
	ILMAP_IL_UNMAPPED = -1,
	ILMAP_IL_PROLOG = -2,
	ILMAP_IL_EPILOG = -3,
};

struct ilmap_entry {
	uint32_t native; /**< From the start of the code. */
	int32_t il;
};

struct ilmap_line {
	const char *file; /**< NULL when there is no line. */
	const char *url;  /**< From Source Link, or NULL. */
	uint32_t line, column, end_line, end_column;
};

struct ilmap_table {
	const struct ilmap_entry *entries; /**< Stably sorted by native offset. */
	const struct ilmap_line *lines;	   /**< One per entry, if read from a dump that has lines; else NULL. */
	uint32_t count;
	bool capped;	 /**< The runtime cut the table short. */
	bool from_image; /**< From a ReadyToRun image, not from an event. */
};

/** The compiled method (node 0), or one inlined into it. */
struct ilmap_inline_node {
	uint64_t method_id;
	const struct ilmap_module *module; /**< Or NULL. */
	const char *type, *name;	   /**< As far as events tell. */
	uint32_t token;			   /**< 0 is unknown. */
	/** Below the node's own index. ILMAP_NONE for node 0, and where the runtime lost the link. */
	uint32_t parent;
	/** The call in the parent's IL; ILMAP_NONE for node 0, and for runtimes that record garbage. */
	uint32_t call_il;
};

struct ilmap_inline_row {
	uint32_t native;
	int32_t il; /**< In the node's IL. */
	uint32_t node;
};

/** Rich debug info. Nodes are in pre-order; rows are stably sorted by native offset and name existing nodes. */
struct ilmap_inlines {
	const struct ilmap_inline_node *nodes;
	const struct ilmap_inline_row *rows;
	uint32_t node_count, row_count;
	/**
	 * One per node and one per row, or NULL if none is known. A node's is the line of its call or, where
	 * its link is lost, the compiled method's.
	 */
	const struct ilmap_line *call_lines, *row_lines;
};

/** What only some code versions have. */
struct ilmap_details {
	const struct ilmap_inlines *inlines; /**< Or NULL. */
	const char *stub_target; /**< "Type.Name" of the managed method that an IL stub serves, or NULL. */
	const char *il_state, *no_table; /**< What a dump that was made with symbols says, or NULL. */
};

enum ilmap_kind {
	ILMAP_KIND_JIT,
	ILMAP_KIND_PRECOMPILED,
	ILMAP_KIND_DYNAMIC,
	ILMAP_KIND_STUB,
	ILMAP_KIND_HELPER,
};

/** The values up to ILMAP_TIER_1_INSTRUMENTED are the runtime's. */
enum ilmap_tier {
	ILMAP_TIER_UNKNOWN,
	ILMAP_TIER_MINOPT,
	ILMAP_TIER_OPTIMIZED,
	ILMAP_TIER_0,
	ILMAP_TIER_1,
	ILMAP_TIER_OSR,
	ILMAP_TIER_0_INSTRUMENTED,
	ILMAP_TIER_1_INSTRUMENTED,
	ILMAP_TIER_PRECOMPILED,
};

/** Why a lifetime ended. */
enum ilmap_end {
	ILMAP_END_NONE,
	ILMAP_END_UNLOAD,
	ILMAP_END_MODULE_UNLOAD,
	ILMAP_END_REPLACED, /**< Other code took the address, so the unload came at some time before. */
	ILMAP_END_EXIT,	    /**< The code stayed in place for as long as its process did. */
};

enum ilmap_version_flags {
	ILMAP_VERSION_LOAD_KNOWN = 0x1, /**< `seen_ns` is the time of the load. */
	ILMAP_VERSION_IN_RUNDOWN = 0x2,
	ILMAP_VERSION_GENERIC = 0x4,
	ILMAP_VERSION_SHARED_GENERIC = 0x8,
	ILMAP_VERSION_COLD = 0x10, /**< The separate cold part of a body. */
	/** Known only by its entry point, from R2RGetEntryPoint: `size` and `token` are 0, the module a
	 * stand-in. */
	ILMAP_VERSION_ENTRY_ONLY = 0x20,
};

/** One range of native code in one of its lifetimes. */
struct ilmap_version {
	uint64_t start;
	uint64_t method_id;		   /**< 0 is unknown. */
	const struct ilmap_module *module; /**< Never NULL; it also gives the process. */
	const char *type, *name, *signature;
	const struct ilmap_table *table;     /**< Or NULL. */
	const struct ilmap_details *details; /**< Or NULL. */
	int64_t seen_ns;		     /**< The first event that tells of this code. */
	int64_t unload_ns;		     /**< Or ILMAP_NO_TIME. */
	uint32_t index;
	uint32_t size;
	uint32_t token;
	uint32_t native_version, il_version; /**< Or ILMAP_NONE. */
	uint32_t il_size;		     /**< As MethodJittingStarted gave it, or ILMAP_NONE. */
	uint8_t kind;			     /**< enum ilmap_kind */
	uint8_t tier;			     /**< enum ilmap_tier */
	uint8_t end;			     /**< enum ilmap_end */
	uint8_t flags;			     /**< enum ilmap_version_flags */
};

/** An entry with its end: [start, end) from the start of the code. */
struct ilmap_row {
	uint32_t start, end;
	int32_t il;
};

/** A time in which events are missing. */
struct ilmap_loss {
	int64_t from_ns, to_ns;
	uint64_t count;	 /**< 0 is unknown. */
	uint64_t thread; /**< UINT64_MAX is any. */
	uint32_t pid;	 /**< ILMAP_NONE is any. */
};

struct ilmap_diagnostic {
	const char *code; /**< Short and stable, such as "cut". */
	const char *message;
};

ILMAP_API const struct ilmap_trace *ilmap_trace(const struct ilmap *map);

// Each *_at gives NULL past the end. Versions are ordered by pid, start and time.
ILMAP_API size_t ilmap_process_count(const struct ilmap *map);
ILMAP_API const struct ilmap_process *ilmap_process_at(const struct ilmap *map, size_t index);
ILMAP_API size_t ilmap_module_count(const struct ilmap *map);
ILMAP_API const struct ilmap_module *ilmap_module_at(const struct ilmap *map, size_t index);
ILMAP_API size_t ilmap_version_count(const struct ilmap *map);
ILMAP_API const struct ilmap_version *ilmap_version_at(const struct ilmap *map, size_t index);
ILMAP_API size_t ilmap_loss_count(const struct ilmap *map);
ILMAP_API const struct ilmap_loss *ilmap_loss_at(const struct ilmap *map, size_t index);
ILMAP_API size_t ilmap_diagnostic_count(const struct ilmap *map);
ILMAP_API const struct ilmap_diagnostic *ilmap_diagnostic_at(const struct ilmap *map, size_t index);

/** Rows never overlap: the loser of a tie is empty, as is the last row of a capped table. */
ILMAP_API struct ilmap_row ilmap_table_row(const struct ilmap_table *table, uint32_t code_size, size_t index);

/**
 * Tests a pattern against "Type.Name", "Type::Name", and every tail of those that starts after a dot, a plus or
 * the colons. `*` and `?` are wildcards; brackets, which generic types have, stand for themselves.
 */
ILMAP_API struct ilmap_error *ilmap_version_matches(const struct ilmap_version *version, const char *pattern,
						    bool *ret);

// The words that the JSON uses. NULL for ILMAP_TIER_UNKNOWN, ILMAP_END_NONE and values out of range.
ILMAP_API const char *ilmap_kind_name(enum ilmap_kind kind);
ILMAP_API const char *ilmap_tier_name(enum ilmap_tier tier);
ILMAP_API const char *ilmap_end_name(enum ilmap_end end);
ILMAP_API const char *ilmap_rundown_name(enum ilmap_rundown rundown);

#endif
