// LTTng knows the runtime's events by name alone. This gives them the provider and id that they have elsewhere.
#pragma once

#include "parsers/records.h"

struct ctf_event_identity {
	enum provider provider; // PROVIDER_OTHER for an event that ilmap has no use for.
	uint16_t id;
};

// `name` is like "DotNETRuntime:MethodLoadVerbose_V1".
struct ctf_event_identity ctf_identify_event(const char *name);
