// Symbol files for debuggers, symbolizers and perf. Each describes one process.
#ifndef ILMAP_EXPORT_H
#define ILMAP_EXPORT_H

#include <ilmap/resolve.h>

enum ilmap_export_format {
	ILMAP_EXPORT_ELF,      /**< Symbols and DWARF, at the process's own addresses. */
	ILMAP_EXPORT_PERF_MAP, /**< One line of "start size name" for each version. */
};

struct ilmap_export_options {
	size_t size;
	enum ilmap_export_format format;
	uint32_t threads; /**< 0 is one for each core. The result is the same for any number. */
	/** NULL is the only one that fits; several are an ILMAP_ERROR_AMBIGUOUS that lists them. */
	const struct ilmap_process *process;
	/** The moment whose code is written. NULL is the end, with the code that an exit unloaded. */
	const int64_t *at_ns;
	/** For ELF: a core of the process. Adds unwind rules, and the code of every mapped image. */
	const char *core_path;
	/** For ELF: "x64" or "arm64", for a trace that does not say. */
	const char *arch;
	/** Keeps only versions that match, as in ilmap_version_matches. Not with a core. */
	const char *method;
	struct ilmap_monitor monitor; /**< Progress counts code versions. */
};

struct ilmap_perf_options {
	size_t size;
	uint32_t threads;
	/**
	 * The process's id in the trace or in perf.data, which differ across pid namespaces; or 0. It is needed
	 * only where several fit, since perf.data is searched for the addresses of the trace's code.
	 */
	uint32_t pid;
	const struct ilmap_process *process; /**< As in ilmap_export_options. */
	struct ilmap_monitor monitor;	     /**< Progress counts bytes of perf.data. */
	const char *method; /**< Names only the versions that match, as in ilmap_version_matches. */
};

/** What was written. Set `size` before the call. */
struct ilmap_export_report {
	size_t size;
	const struct ilmap_process *process;
	uint64_t versions, versions_with_lines;
	/** Versions whose prolog was not at hand or not understood, and that got the frame-pointer rule. */
	uint64_t assumed_frames;
	/** Versions that were left out because the core has another method at their address. */
	uint64_t contradicted;
	const char *arch;
	bool arch_assumed; /**< Nothing told the architecture, so the file has that of this machine. */
	bool core_cut;
	uint32_t pid; /**< The process's id in the core or in perf.data; 0 without either. */
	/** The thread that got the signal, counted from 1 in the order of the core, as gdb does; 0 is unknown.
	 */
	uint32_t crashed_thread;
	char executable[4096]; /**< The program that the core names, or empty. It is untrusted text. */
};

/** `resolver` is that of `map`. The descriptor may be a pipe. `report` may be NULL. */
ILMAP_API struct ilmap_error *ilmap_export(const struct ilmap *map, struct ilmap_resolver *resolver,
					   const struct ilmap_export_options *options, int fd,
					   struct ilmap_export_report *report);

struct ilmap_perf_files {
	const char *input_path; /**< From `perf record -k mono`. It is only read. */
	int output_fd;
	int symbols_fd;		  /**< Takes the one ELF file that the output refers to... */
	const char *symbols_path; /**< ...by this absolute path. */
};

/** Copies a perf.data, and adds the mappings that make perf find the process's code in a symbol file. */
ILMAP_API struct ilmap_error *ilmap_perf_rewrite(const struct ilmap *map, struct ilmap_resolver *resolver,
						 const struct ilmap_perf_options *options,
						 const struct ilmap_perf_files *files,
						 struct ilmap_export_report *report);

#endif
