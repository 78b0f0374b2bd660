// The events, declared exactly as CoreCLR declares them, so that both runtimes can share a session.
// LTTng includes this file several times over.
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER DotNETRuntime
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "mono/tracepoints.h"

#if !defined(MONO_TRACEPOINTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define MONO_TRACEPOINTS_H

#include <lttng/tracepoint.h>

// clang-format off
LTTNG_UST_TRACEPOINT_EVENT_CLASS(DotNETRuntime, packed,
	LTTNG_UST_TP_ARGS(unsigned int, length, const char *, data),
	LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(unsigned int, length, length)
			    lttng_ust_field_sequence(char, __data__, data, unsigned int, length)))

#define PACKED_EVENT(name) \
	LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(DotNETRuntime, packed, DotNETRuntime, name, \
		LTTNG_UST_TP_ARGS(unsigned int, length, const char *, data))

PACKED_EVENT(RuntimeInformationStart)
PACKED_EVENT(ModuleLoad_V2)
PACKED_EVENT(ModuleUnload_V2)
PACKED_EVENT(MethodLoadVerbose_V1)
PACKED_EVENT(MethodUnloadVerbose_V1)
PACKED_EVENT(MethodILToNativeMap)
// clang-format on

#endif

#include <lttng/tracepoint-event.h>
