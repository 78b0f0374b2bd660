#include "worker/graph.h"

#include <poll.h>
#include <stdio.h>

#include "worker/messages.h"
#include "worker/output.h"
#include "worker/stored_values.h"

enum {
	LIVE_RETRY_MS = 50
};

// The first cause is the innermost; the others only say who passed it on.
static _Noreturn void fail(enum wire_kind kind)
{
	const bt_error *error = bt_current_thread_take_error();
	if (!error || !bt_error_get_cause_count(error))
		output_exit(kind, "libbabeltrace2 failed");
	const char *message = bt_error_cause_get_message(bt_error_borrow_cause_by_index(error, 0));
	// What follows the first sentence is a list of internal addresses.
	const char *details = strstr(message, "addr=");
	int length = details ? (int)strcspn(message, ":") : (int)strcspn(message, "\n");
	output_exit(kind, "%.*s", length, message);
}

static bt_graph_simple_sink_component_consume_func_status consume(bt_message_iterator *iterator,
								  void *translator)
{
	bt_message_array_const messages;
	uint64_t count = 0;
	switch (bt_message_iterator_next(iterator, &messages, &count)) {
	case BT_MESSAGE_ITERATOR_NEXT_STATUS_OK:
		for (uint64_t i = 0; i < count; i++) {
			translate(translator, messages[i]);
			bt_message_put_ref(messages[i]);
		}
		return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_OK;
	case BT_MESSAGE_ITERATOR_NEXT_STATUS_AGAIN:
		return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_AGAIN;
	case BT_MESSAGE_ITERATOR_NEXT_STATUS_END:
		return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_END;
	default:
		fail(WIRE_CANNOT_READ);
	}
}

static const bt_component_source *add_source(bt_graph *graph, const char *input, bool live)
{
	// Only the system's own folder: plugins of the user are code that nobody asked to run here.
	const bt_plugin *plugin = NULL;
	if (bt_plugin_find("ctf", BT_FALSE, BT_FALSE, BT_TRUE, BT_TRUE, BT_FALSE, &plugin))
		output_exit(WIRE_CANNOT_OPEN, "the ctf plugin of babeltrace2 is not installed");
	const bt_component_class_source *class =
		bt_plugin_borrow_source_component_class_by_name_const(plugin, live ? "lttng-live" : "fs");

	bt_value *parameters = bt_value_map_create(), *inputs = NULL;
	const bt_component_source *source = NULL;
	if (!class || !parameters || bt_value_map_insert_empty_array_entry(parameters, "inputs", &inputs) ||
	    bt_value_array_append_string_element(inputs, input) ||
	    (live && bt_value_map_insert_string_entry(parameters, "session-not-found-action", "fail")) ||
	    bt_graph_add_source_component(graph, class, "source", parameters, BT_LOGGING_LEVEL_NONE, &source))
		fail(WIRE_CANNOT_OPEN);
	return source;
}

// A sink for each stream, and no muxer: the library sorts.
static void add_sinks(bt_graph *graph, const bt_component_source *source, struct translator *translator)
{
	for (uint64_t i = 0; i < bt_component_source_get_output_port_count(source); i++) {
		char name[NUMBER_ROOM];
		snprintf(name, sizeof(name), "%llu", (unsigned long long)i);
		const bt_component_sink *sink = NULL;
		if (bt_graph_add_simple_sink_component(graph, name, NULL, consume, NULL, translator, &sink) ||
		    bt_graph_connect_ports(graph,
					   bt_component_source_borrow_output_port_by_index_const(source, i),
					   bt_component_sink_borrow_input_port_by_index_const(sink, 0), NULL))
			fail(WIRE_CANNOT_OPEN);
	}
}

void read_trace(const char *input, bool live)
{
	struct translator translator = {.live = live};
	if (live)
		stored_values_reserve();
	bt_graph *graph = bt_graph_create(0);
	if (!graph)
		fail(WIRE_CANNOT_OPEN);
	const bt_component_source *source = add_source(graph, input, live);
	add_sinks(graph, source, &translator);
	output_begin(&(struct wire_message){.kind = WIRE_OPENED});
	output_end();

	// A graph without a sink must not run.
	if (!bt_component_source_get_output_port_count(source))
		output_exit(WIRE_DONE, "%s", "");
	bt_graph_run_status status;
	while ((status = bt_graph_run(graph)) == BT_GRAPH_RUN_STATUS_AGAIN) {
		output_flush();
		poll(NULL, 0, LIVE_RETRY_MS);
	}
	if (status != BT_GRAPH_RUN_STATUS_OK)
		fail(WIRE_CANNOT_READ);
	output_exit(WIRE_DONE, "%s", "");
}
