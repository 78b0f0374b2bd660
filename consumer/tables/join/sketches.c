#include "consumer/tables/join/sketches.h"

#include "base/text.h"
#include "consumer/tables/join/bodies.h"

struct ilmap_error *entry_point_event(struct join *join, const struct event *event)
{
	struct clr_method method;
	if (!clr_entry_point_decode(event->payload, &method))
		return join_bad_payload(join, event);
	struct ilmap_version *version;
	join->map->has_entry_points = true;
	return method.start ? bodies_apply(join, event, &method, &version) : NULL;
}

struct ilmap_error *code_symbol_event(struct join *join, const struct event *event)
{
	struct cursor c = event->payload;
	struct clr_method method = {.start = cursor_u64(&c)};
	method.size = cursor_u32(&c);
	method.flags = cursor_u32(&c);
	const char *texts[3];
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		texts[i] = cursor_string(&c);
	if (c.overrun || !method.size)
		return join_bad_payload(join, event);
	// A symbol may be late, and must not displace what the runtime itself has told of.
	if (bodies_has_code_at(join, event->process, &method))
		return NULL;

	CLEANUP(array_deinit) struct bytes units = {0};
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		if (!text_append_utf16(&units, texts[i]))
			return error_no_memory();
	}
	c = cursor_over(units.items, units.count);
	method.type = cursor_utf16(&c);
	method.name = cursor_utf16(&c);
	method.signature = cursor_utf16(&c);
	struct event listing = *event;
	listing.occasion = CLR_START_RUNDOWN;
	struct ilmap_version *version;
	TRY(bodies_apply(join, &listing, &method, &version));
	version->native_version = version->il_version = ILMAP_NONE;
	return NULL;
}
