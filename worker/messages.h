// Translates libbabeltrace2's messages into those of parsers/ctf/wire.h.
#pragma once

#include <babeltrace2/babeltrace.h>
#include <stdbool.h>

struct translator {
	bool live; // The library sees no packets then, so clock and losses come from here.
	bool clock_sent;
	struct event_plan *plans;
};

void translate(struct translator *translator, const bt_message *message);
