#include "worker/messages.h"

#include <limits.h>

#include "base/hash.h"
#include "parsers/ctf/names.h"
#include "worker/output.h"
#include "worker/payload.h"

// What is the same for all events of a class.
struct event_plan {
	const bt_event_class *key;
	UT_hash_handle hh;
	struct ctf_event_identity identity;
	int pid_member, thread_member; // In the context, or -1.
	uint32_t trace_pid;	       // Known when the process has buffers of its own.
	uint8_t pointer_size;
	bool packed, has_clock;
};

static int64_t environment_number(const bt_trace *trace, const char *name, int64_t otherwise)
{
	const bt_value *value = bt_trace_borrow_environment_entry_value_by_name_const(trace, name);
	return value && bt_value_is_signed_integer(value) ? bt_value_integer_signed_get(value) : otherwise;
}

static const struct event_plan *plan_for(struct translator *translator, const bt_event *event)
{
	const bt_event_class *class = bt_event_borrow_class_const(event);
	struct event_plan *plan = HASH_GET(translator->plans, class);
	if (plan)
		return plan;
	if (!(plan = HASH_GET_OR_ADD(translator->plans, class)))
		output_exit(WIRE_CANNOT_READ, "out of memory");
	// Or a later class could get the same address.
	bt_event_class_get_ref(class);

	const bt_trace *trace = bt_stream_borrow_trace_const(bt_event_borrow_stream_const(event));
	const bt_stream_class *stream = bt_event_class_borrow_stream_class_const(class);
	const bt_field_class *context = bt_stream_class_borrow_event_common_context_field_class_const(stream);
	const char *name = bt_event_class_get_name(class);
	plan->identity = ctf_identify_event(name ? name : "");
	plan->pid_member = member_index(context, "vpid");
	plan->thread_member = member_index(context, "vtid");
	plan->trace_pid = (uint32_t)environment_number(trace, "vpid", RECORD_NO_PID);
	if (translator->live && plan->trace_pid != RECORD_NO_PID) {
		output_begin(&(struct wire_message){.kind = WIRE_PID_BUFFERS});
		output_end();
	}
	int64_t bits = environment_number(trace, "architecture_bit_width", 0);
	plan->pointer_size = bits == 32 || bits == 64 ? (uint8_t)(bits / CHAR_BIT) : 0;
	plan->packed = payload_is_packed(bt_event_class_borrow_payload_field_class_const(class));
	plan->has_clock = bt_stream_class_borrow_default_clock_class_const(stream);
	return plan;
}

static uint64_t context_value(const bt_event *event, int member, uint64_t otherwise)
{
	if (member < 0)
		return otherwise;
	const bt_field *context = bt_event_borrow_common_context_field_const(event);
	return integer_value(bt_field_structure_borrow_member_field_by_index_const(context, (uint64_t)member));
}

static void send_pair(enum wire_kind kind, uint64_t ticks, uint64_t first, uint64_t second)
{
	const uint64_t payload[] = {htole64(first), htole64(second)};
	struct writer *out = output_begin(&(struct wire_message){.kind = (uint8_t)kind, .ticks = ticks});
	write_bytes(out, payload, sizeof(payload));
	output_end();
}

// The first time that a live session tells is its start.
static uint64_t ticks_of(struct translator *translator, const bt_clock_snapshot *snapshot)
{
	uint64_t ticks = bt_clock_snapshot_get_value(snapshot);
	if (translator->live && !translator->clock_sent) {
		int64_t utc = 0;
		if (bt_clock_snapshot_get_ns_from_origin(snapshot, &utc))
			output_exit(WIRE_CANNOT_READ, "the trace's clock is out of range");
		const bt_clock_class *clock = bt_clock_snapshot_borrow_clock_class_const(snapshot);
		send_pair(WIRE_CLOCK, ticks, bt_clock_class_get_frequency(clock), (uint64_t)utc);
		translator->clock_sent = true;
	}
	return ticks;
}

static void translate_event(struct translator *translator, const bt_message *message)
{
	const bt_event *event = bt_message_event_borrow_event_const(message);
	const struct event_plan *plan = plan_for(translator, event);
	if (!plan->has_clock)
		output_exit(WIRE_CANNOT_OPEN, "the trace's events have no time");
	struct writer *out = output_begin(&(struct wire_message){
		.kind = WIRE_EVENT,
		.ticks = ticks_of(translator, bt_message_event_borrow_default_clock_snapshot_const(message)),
		.pid = (uint32_t)context_value(event, plan->pid_member, plan->trace_pid),
		.thread = context_value(event, plan->thread_member, RECORD_NO_THREAD),
		.provider = (uint8_t)plan->identity.provider,
		.id = plan->identity.id,
		.pointer_size = plan->pointer_size,
	});
	const bt_field *fields = bt_event_borrow_payload_field_const(event);
	if (fields && plan->identity.provider != PROVIDER_OTHER) {
		if (!plan->packed)
			payload_write_typed(fields, out);
		else if (!payload_write_packed(fields, out))
			output_exit(WIRE_CANNOT_READ, "the two lengths of an event differ");
	}
	output_end();
}

static void send_loss(struct translator *translator, const bt_clock_snapshot *from, const bt_clock_snapshot *to,
		      uint64_t count)
{
	send_pair(WIRE_LOSS, ticks_of(translator, from), bt_clock_snapshot_get_value(to), count);
}

static void translate_discarded_events(struct translator *translator, const bt_message *message)
{
	const bt_stream *stream = bt_message_discarded_events_borrow_stream_const(message);
	if (!bt_stream_class_discarded_events_have_default_clock_snapshots(
		    bt_stream_borrow_class_const(stream)))
		return;
	uint64_t count = 0;
	bool counted = bt_message_discarded_events_get_count(message, &count);
	send_loss(translator,
		  bt_message_discarded_events_borrow_beginning_default_clock_snapshot_const(message),
		  bt_message_discarded_events_borrow_end_default_clock_snapshot_const(message),
		  counted ? count : 0);
}

static void translate_discarded_packets(struct translator *translator, const bt_message *message)
{
	const bt_stream *stream = bt_message_discarded_packets_borrow_stream_const(message);
	if (!bt_stream_class_discarded_packets_have_default_clock_snapshots(
		    bt_stream_borrow_class_const(stream)))
		return;
	send_loss(translator,
		  bt_message_discarded_packets_borrow_beginning_default_clock_snapshot_const(message),
		  bt_message_discarded_packets_borrow_end_default_clock_snapshot_const(message), 0);
}

void translate(struct translator *translator, const bt_message *message)
{
	bt_message_type type = bt_message_get_type(message);
	if (type == BT_MESSAGE_TYPE_EVENT) {
		translate_event(translator, message);
	} else if (type == BT_MESSAGE_TYPE_PACKET_END && !translator->live) {
		output_begin(&(struct wire_message){.kind = WIRE_PACKET_END});
		output_end();
	} else if (type == BT_MESSAGE_TYPE_DISCARDED_EVENTS && translator->live) {
		translate_discarded_events(translator, message);
	} else if (type == BT_MESSAGE_TYPE_DISCARDED_PACKETS && translator->live) {
		translate_discarded_packets(translator, message);
	}
}
