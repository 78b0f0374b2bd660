// What a trace can lack, how that shows, and how to record it.
#include <string.h>

#include "cli/info/info.h"

#define PROVIDER "Microsoft-Windows-DotNETRuntime:0x20018:5"
#define RECORD_INLINES                                                                                         \
	"start the process with DOTNET_RichDebugInfo=1 and record "                                            \
	"Microsoft-Windows-DotNETRuntime:0x40010A0018:5,Microsoft-Windows-DotNETRuntimePrivate:0x40000:4"

#define RECORD_EVENTPIPE "Record with 'ilmap collect', or give dotnet-trace --providers " PROVIDER
#define RECORD_ETW "Enable " PROVIDER " (keywords and level) in the ETW session."
#define LTTNG_EVENTS                                                                                           \
	"'DotNETRuntime:MethodLoad*', 'DotNETRuntime:MethodUnload*', 'DotNETRuntime:MethodILToNativeMap*' "    \
	"and 'DotNETRuntime:Module*'"

static bool is_format(const struct summary *summary, const char *format)
{
	return strcmp(summary->trace->format, format) == 0;
}

static bool runs_only(const struct ilmap_process *process, const char *runtime)
{
	return process->runtime && strncmp(process->runtime, runtime, strlen(runtime)) == 0 &&
	       !strchr(process->runtime, ',');
}

static const struct code_counts *counts_of(const struct summary *summary, const struct ilmap_process *process)
{
	return &summary->processes[process->index];
}

// A machine-wide trace also lists processes that never ran managed code.
static bool is_managed(const struct summary *summary, const struct ilmap_process *process)
{
	return counts_of(summary, process)->all || process->runtime || ilmap_process_count(summary->map) == 1;
}

static bool is_cut(const struct summary *summary)
{
	return summary->trace->cut_ns != ILMAP_NO_TIME;
}

static bool is_damaged(const struct summary *summary)
{
	return !summary->trace->complete && !is_cut(summary);
}

static bool is_filtered(const struct summary *summary)
{
	return summary->trace->filtered;
}

static bool has_no_code(const struct summary *summary)
{
	return !ilmap_version_count(summary->map) && !is_filtered(summary);
}

static bool has_losses(const struct summary *summary)
{
	return summary->trace->lost_events || (ilmap_loss_count(summary->map) && summary->trace->complete);
}

static bool has_capped_maps(const struct summary *summary)
{
	return summary->total.capped;
}

static bool lacks_live_loads(const struct summary *summary, const struct ilmap_process *process)
{
	return !process->loads_recorded && counts_of(summary, process)->all;
}

static bool lacks_live_maps(const struct summary *summary, const struct ilmap_process *process)
{
	const struct code_counts *counts = counts_of(summary, process);
	return process->loads_recorded && !process->maps_recorded &&
	       counts->mapped < counts->kinds[ILMAP_KIND_JIT];
}

// Classic Mono has no rundown to ask for, and an empty LTTng trace has another cause.
static bool lacks_rundown(const struct summary *summary, const struct ilmap_process *process)
{
	return process->rundown == ILMAP_RUNDOWN_NONE && is_managed(summary, process) &&
	       !(is_format(summary, "ctf") && (runs_only(process, "Mono") || has_no_code(summary)));
}

static bool has_partial_rundown(const struct summary *summary, const struct ilmap_process *process)
{
	return process->rundown == ILMAP_RUNDOWN_PARTIAL && is_managed(summary, process);
}

static bool lacks_modules(const struct summary *summary, const struct ilmap_process *process)
{
	return counts_of(summary, process)->without_module;
}

static bool lacks_inlines(const struct summary *summary, const struct ilmap_process *process)
{
	const struct code_counts *counts = counts_of(summary, process);
	return counts->kinds[ILMAP_KIND_JIT] && !counts->with_inlines && !runs_only(process, "Mono") &&
	       !runs_only(process, ".NET Framework");
}

// A cause stands before its effects.
static const struct gap gaps[] = {
	{
		.code = "cut",
		.in_trace = is_cut,
		.why = "The trace is cut short: the process was killed or crashed, or the file is not whole. Events "
		       "that were still in the runtime's buffer are gone.",
		.fix = "Stream events out as they happen: record with 'ilmap collect', or set "
		       "DOTNET_EventPipeOutputStreaming=1 beside DOTNET_EnableEventPipe=1.",
		.fix_etw = "Stop the ETW session before copying its file.",
		.fix_lttng = "Run 'lttng stop' before copying the folder.",
	},
	{
		.code = "damaged",
		.in_trace = is_damaged,
		.why = "Part of the trace could not be read. The warnings say where.",
		.fix = "Copy it again from where it was recorded, as a binary file.",
	},
	{
		.code = "lost_events",
		.in_trace = has_losses,
		.why = "Events were lost, usually because the buffer was too small. Some code or maps may be missing, "
		       "and answers that lost events could change are uncertain.",
		.fix = "Record fewer providers, or use a larger buffer: ilmap collect --buffer-size 1G, "
		       "dotnet-trace --buffersize 1024, or DOTNET_EventPipeCircularMB=400 (hexadecimal).",
		.fix_etw = "Record fewer providers, or use larger buffers: PerfView /BufferSizeMB:1024.",
		.fix_lttng = "Use larger buffers: lttng enable-channel -u --subbuf-size=4M --num-subbuf=16.",
	},
	{
		.code = "filtered",
		.in_trace = is_filtered,
		.why = "This dump was written with --method, so it leaves out other code.",
		.fix = "Dump the trace again without --method.",
	},
	{
		.code = "no_code",
		.in_trace = has_no_code,
		.why = "The trace is empty of managed code: it has no method event of a .NET runtime.",
		.fix = RECORD_EVENTPIPE,
		.fix_etw = RECORD_ETW,
		.fix_lttng =
			"CoreCLR needs liblttng-ust.so.0 and silently writes nothing with LTTng-UST 2.13, whose "
			"soname is liblttng-ust.so.1. Put UST 2.12 on LD_LIBRARY_PATH, set "
			"DOTNET_EnableEventLog=1 (COMPlus_EnableEventLog=1 before .NET 6) and enable " LTTNG_EVENTS
			". Or record with 'ilmap collect', which needs no LTTng. Mono needs --profile=ilmap.",
	},
	{
		.code = "no_live_loads",
		.in_process = lacks_live_loads,
		.why = "No live method loads. The runtime sends them only at level 5, and dotnet-trace's default is "
		       "level 4. Load times are unknown, and code that was freed before the end has no map.",
		.fix = RECORD_EVENTPIPE,
		.fix_etw = RECORD_ETW,
		.fix_lttng = "Start the session before the process, and enable " LTTNG_EVENTS ".",
	},
	{
		.code = "no_live_maps",
		.in_process = lacks_live_maps,
		.why = "Methods were recorded without their IL maps, so they have no IL offsets or lines.",
		.fix = "Maps need keyword 0x20000. " RECORD_EVENTPIPE,
		.fix_etw = "Maps need keyword 0x20000. " RECORD_ETW,
		.fix_lttng =
			"Enable 'DotNETRuntime:MethodILToNativeMap*'. perfcollect leaves it out: add -rawevents "
			"DotNETRuntime:MethodILToNativeMap_V1 (without _V1 before .NET 7).",
	},
	{
		.code = "no_rundown",
		.in_process = lacks_rundown,
		.why = "No rundown, so all that was loaded before the recording is unknown, and precompiled code is "
		       "known at most by its entry points.",
		.fix = "The runtime writes it when a session stops in good order. Stop the recording, or let the "
		       "process exit, before it is killed, and do not turn the rundown off.",
		.fix_etw =
			"Enable Microsoft-Windows-DotNETRuntimeRundown:0x20138:5 before the session stops. PerfView "
			"does, unless it is given /NoRundown.",
		.fix_lttng =
			"LTTng has none of its own. Enable 'DotNETRuntimeRundown:*' and, before 'lttng stop', "
			"start and stop 'ilmap collect --pid PID'.",
	},
	{
		.code = "partial_rundown",
		.in_process = has_partial_rundown,
		.why = "The rundown is incomplete, so some older code and modules are unknown.",
		.fix = "Use a larger buffer, and keep the process alive until the recorder has finished.",
	},
	{
		.code = "no_module_events",
		.in_process = lacks_modules,
		.why = "Some code is in modules that no event describes, so its PDBs and lines are unknown.",
		.fix = "Record from the start of the process with the loader keyword (0x8), or get a whole rundown.",
		.fix_lttng = "Start the session before the process, and enable 'DotNETRuntime:Module*'.",
	},
	{
		.code = "capped_maps",
		.in_trace = has_capped_maps,
		.why = "The runtime cut some maps at 7000 entries, so the rest of those methods has no IL offsets.",
		.fix = "No setting lifts the cap. Split the method.",
	},
	{
		.code = "no_inline_data",
		.in_process = lacks_inlines,
		.why = "No rich debug info, so inlined code counts as its caller's.",
		.fix = "On .NET 7 or later, use 'ilmap collect --inlines -- COMMAND', or " RECORD_INLINES,
		.fix_etw = "On .NET 7 or later, " RECORD_INLINES,
	},
};

bool gap_affects(const struct gap *gap, const struct summary *summary, const struct ilmap_process *process)
{
	return gap->in_process && gap->in_process(summary, process);
}

static bool has_gap(const struct summary *summary, const struct gap *gap)
{
	for (size_t i = 0; i < ilmap_process_count(summary->map); i++) {
		if (gap_affects(gap, summary, ilmap_process_at(summary->map, i)))
			return true;
	}
	return gap->in_trace && gap->in_trace(summary);
}

const struct gap *gap_next(const struct summary *summary, size_t *position)
{
	while (*position < sizeof(gaps) / sizeof(*gaps)) {
		const struct gap *gap = &gaps[(*position)++];
		if (has_gap(summary, gap))
			return gap;
	}
	return NULL;
}

const char *gap_fix(const struct gap *gap, const struct summary *summary)
{
	if (gap->fix_etw && is_format(summary, "etl"))
		return gap->fix_etw;
	return gap->fix_lttng && is_format(summary, "ctf") ? gap->fix_lttng : gap->fix;
}
