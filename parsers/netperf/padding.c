#include "parsers/netperf/padding.h"

#include "parsers/clr/events.h"

enum {
	PLAIN_METHOD_SIZE = 36,
	METHOD_WITH_NATIVE_VERSION = 2,
};

// Gives where the runtime instance is, which ends each of these events, or NULL to keep all.
static const uint8_t *find_instance(const struct record *record, uint32_t event_version)
{
	struct cursor payload = cursor_over(record->payload, record->size);
	enum clr_event event = clr_meaning(record->provider, record->id).event;
	struct clr_map map;
	if (event == CLR_MAP && clr_map_decode(payload, &map))
		return map.native_offsets + map.count * sizeof(uint32_t);
	struct clr_method method;
	if ((event != CLR_METHOD && event != CLR_METHOD_VERBOSE) ||
	    event_version >= METHOD_WITH_NATIVE_VERSION ||
	    !clr_method_decode(payload, event == CLR_METHOD_VERBOSE, &method))
		return NULL;
	return event == CLR_METHOD ? record->payload + PLAIN_METHOD_SIZE
				   : method.signature.bytes + (method.signature.length + 1) * sizeof(uint16_t);
}

void netperf_trim_padding(struct record *record, uint32_t event_version)
{
	const uint8_t *instance = find_instance(record, event_version);
	if (instance)
		record->size = MIN_OF(record->size,
				      (uint32_t)(instance - record->payload) + (uint32_t)sizeof(uint16_t));
}
