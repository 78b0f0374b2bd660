#include "parsers/ctf/names.h"

#include <string.h>

#include "base/text.h"

#define RUNTIME(symbol, id)                                                                                    \
	{                                                                                                      \
		"DotNETRuntime:" symbol,                                                                       \
		{                                                                                              \
			PROVIDER_RUNTIME, id                                                                   \
		}                                                                                              \
	}
#define RUNDOWN(symbol, id)                                                                                    \
	{                                                                                                      \
		"DotNETRuntimeRundown:" symbol,                                                                \
		{                                                                                              \
			PROVIDER_RUNDOWN, id                                                                   \
		}                                                                                              \
	}
#define PRIVATE(symbol, id)                                                                                    \
	{                                                                                                      \
		"DotNETRuntimePrivate:" symbol,                                                                \
		{                                                                                              \
			PROVIDER_PRIVATE, id                                                                   \
		}                                                                                              \
	}

// Symbols and values of the runtime's manifest, ClrEtwAll.man.
static const struct {
	const char *name;
	struct ctf_event_identity identity;
} events[] = {
	RUNTIME("BulkType", 15),
	RUNTIME("MethodDetails", 72),
	RUNTIME("ILStubGenerated", 88),
	RUNTIME("MethodLoad", 141),
	RUNTIME("MethodUnload", 142),
	RUNTIME("MethodLoadVerbose", 143),
	RUNTIME("MethodUnloadVerbose", 144),
	RUNTIME("MethodJittingStarted", 145),
	RUNTIME("ModuleLoad", 152),
	RUNTIME("ModuleUnload", 153),
	RUNTIME("AssemblyLoad", 154),
	RUNTIME("AssemblyUnload", 155),
	RUNTIME("R2RGetEntryPoint", 159),
	RUNTIME("RuntimeInformationStart", 187),
	RUNTIME("MethodILToNativeMap", 190),
	RUNDOWN("MethodDCStart", 141),
	RUNDOWN("MethodDCEnd", 142),
	RUNDOWN("MethodDCStartVerbose", 143),
	RUNDOWN("MethodDCEndVerbose", 144),
	RUNDOWN("DCStartComplete", 145),
	RUNDOWN("DCEndComplete", 146),
	RUNDOWN("DCStartInit", 147),
	RUNDOWN("DCEndInit", 148),
	RUNDOWN("MethodDCStartILToNativeMap", 149),
	RUNDOWN("MethodDCEndILToNativeMap", 150),
	RUNDOWN("ModuleDCStart", 153),
	RUNDOWN("ModuleDCEnd", 154),
	RUNDOWN("AssemblyDCStart", 155),
	RUNDOWN("AssemblyDCEnd", 156),
	RUNDOWN("RuntimeInformationDCStart", 187),
	PRIVATE("JittedMethodRichDebugInfo", 189),
};

struct ctf_event_identity ctf_identify_event(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(events); i++) {
		if (!text_starts_with(name, events[i].name))
			continue;
		const char *version = name + strlen(events[i].name);
		if (!*version || text_starts_with(version, "_V"))
			return events[i].identity;
	}
	return (struct ctf_event_identity){.provider = PROVIDER_OTHER};
}
