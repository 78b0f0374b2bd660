#include "consumer/input/ctf/index.h"

#include <inttypes.h>

#include "consumer/input/ctf/delivery.h"

enum {
	HEADERS_PER_POLL = 1024
};

struct scan {
	struct reading *reading;
	struct ctf_catalog *catalog;
	struct ctf_index *index;
	uint64_t headers;
	bool unplaced_loss; // Bytes are missing, and no packet before them tells from when.
};

// Notes that the file does not go on soundly after its latest packet.
static void break_stream(struct scan *scan, const struct ctf_file *file)
{
	size_t count = scan->index->packets.count;
	if (count && scan->index->packets.items[count - 1].file == file)
		scan->index->packets.items[count - 1].breaks_stream = true;
	else
		scan->unplaced_loss = true;
}

static struct ilmap_error *report_cut(struct scan *scan, const struct ctf_file *file, uint64_t offset)
{
	struct record_sink *sink = scan->reading->sink;
	break_stream(scan, file);
	sink->facts.cut = true;
	return sink->warn(sink, "cut", "%s: the packet at byte %" PRIu64 " is cut short", file->name, offset);
}

static struct ilmap_error *report_damage(struct scan *scan, const struct ctf_file *file, uint64_t offset)
{
	struct record_sink *sink = scan->reading->sink;
	break_stream(scan, file);
	sink->facts.damaged = true;
	return sink->warn(sink, "damaged", "%s: the packet at byte %" PRIu64 " has a bad header", file->name,
			  offset);
}

// Gives the number of bytes to go on by.
static struct ilmap_error *add_packet(struct scan *scan, struct indexed_packet packet, uint64_t *step)
{
	const struct ctf_file *file = packet.file;
	uint64_t left = file->size - packet.offset;
	packet.cut = packet.header.content_size > left;
	packet.header.content_size = MIN_OF(packet.header.content_size, left);
	if (packet.header.content_size > RECORD_BLOCK_LIMIT)
		return error_new(ERROR_LIMIT, "%s: the packet at byte %" PRIu64 " is above %zu MiB", file->name,
				 packet.offset, RECORD_BLOCK_LIMIT / MIB);
	if (!ARRAY_PUSH(&scan->index->packets, packet))
		return error_no_memory();
	*step = packet.header.size;
	if (packet.header.size <= left)
		return NULL;
	// More packets follow if only the size is wrong.
	*step = ALIGN_UP(packet.header.content_size, CTF_PACKET_ALIGNMENT);
	return report_cut(scan, file, packet.offset);
}

static struct ilmap_error *read_header(struct scan *scan, const struct ctf_file *file, uint64_t offset,
				       uint8_t head[CTF_PACKET_HEADER_LIMIT], size_t *size)
{
	if (++scan->headers % HEADERS_PER_POLL == 0)
		TRY(reading_poll(scan->reading));
	return ctf_catalog_read(scan->catalog, file, head, CTF_PACKET_HEADER_LIMIT, offset, size);
}

static struct ilmap_error *scan_file(struct scan *scan, const struct ctf_file *file)
{
	const struct ctf_metadata *metadata = &file->trace->metadata;
	bool searching = false;
	for (uint64_t offset = 0, step = 0; offset < file->size && !scan->reading->stopped; offset += step) {
		uint8_t head[CTF_PACKET_HEADER_LIMIT];
		size_t size;
		TRY(read_header(scan, file, offset, head, &size));
		struct indexed_packet packet = {.file = file, .offset = offset};
		enum ctf_packet_status status = ctf_packet_parse(cursor_over(head, size), &metadata->layout,
								 metadata->uuid, &packet.header);
		if (status == CTF_PACKET_CUT)
			return report_cut(scan, file, offset);
		step = CTF_PACKET_ALIGNMENT - offset % CTF_PACKET_ALIGNMENT;
		if (status == CTF_PACKET_OK)
			TRY(add_packet(scan, packet, &step));
		else if (!searching)
			TRY(report_damage(scan, file, offset));
		searching = status != CTF_PACKET_OK;
	}
	return NULL;
}

// For a file whose first packet names no known trace: a later one may.
static struct ilmap_error *find_trace(struct scan *scan, struct ctf_file *file)
{
	file->trace = NULL;
	for (uint64_t offset = 0; offset < file->size && !file->trace && !scan->reading->stopped;
	     offset += CTF_PACKET_ALIGNMENT) {
		uint8_t head[CTF_PACKET_HEADER_LIMIT];
		size_t size;
		TRY(read_header(scan, file, offset, head, &size));
		const uint8_t *uuid = ctf_stream_uuid(head, size);
		file->trace = uuid ? ctf_catalog_find(scan->catalog, uuid) : NULL;
	}
	return NULL;
}

static struct ilmap_error *scan_files(struct scan *scan)
{
	struct record_sink *sink = scan->reading->sink;
	ARRAY_FOREACH (file, &scan->catalog->files) {
		if (!file->trace || !file->trace->name)
			TRY(find_trace(scan, file));
		if (ctf_trace_is_read(file->trace)) {
			TRY(scan_file(scan, file));
		} else if (!file->trace && file->size < CTF_PACKET_HEADER_LIMIT) {
			TRY(report_cut(scan, file, 0));
		} else if (!file->trace) {
			scan->unplaced_loss = sink->facts.damaged = true;
			TRY(sink->warn(sink, "damaged",
				       "%s: skipped, since it is damaged or its metadata is missing",
				       file->name));
		}
	}
	return NULL;
}

static int compare_traces(const struct indexed_packet *a, const struct indexed_packet *b)
{
	return memcmp(&a->file->trace->key, &b->file->trace->key, sizeof(struct ctf_uuid));
}

static int compare_streams(const struct indexed_packet *a, const struct indexed_packet *b)
{
	return compare_traces(a, b) ?: COMPARE(a->header.channel, b->header.channel)
				    ?: COMPARE(a->header.instance, b->header.instance);
}

// Of the copies of one packet, the best comes first.
static int by_stream(const void *left, const void *right)
{
	const struct indexed_packet *a = left, *b = right;
	return compare_streams(a, b) ?: COMPARE(a->header.sequence, b->header.sequence)
				     ?: COMPARE(b->header.content_size, a->header.content_size)
				     ?: COMPARE(a->breaks_stream, b->breaks_stream);
}

static int by_time(const void *left, const void *right)
{
	const struct indexed_packet *a = left, *b = right;
	return compare_traces(a, b) ?: COMPARE(a->header.begin, b->header.begin) ?: by_stream(a, b);
}

// Snapshots repeat the packets that were still in the buffer.
static void drop_repeats(struct ctf_index *index)
{
	size_t kept = 0;
	ARRAY_FOREACH (packet, &index->packets) {
		const struct indexed_packet *last = kept ? &index->packets.items[kept - 1] : NULL;
		bool same_stream = last && !compare_streams(last, packet);
		if (same_stream && last->header.sequence == packet->header.sequence)
			continue;
		index->stream_count += !same_stream;
		packet->stream = index->stream_count - 1;
		index->packets.items[kept++] = *packet;
	}
	index->packets.count = kept;
}

// All traces of a session read one clock, so the earliest packet of any is the start.
static void set_clock(struct trace_facts *facts, const struct ctf_index *index)
{
	const struct indexed_packet *first = index->packets.items;
	ARRAY_FOREACH (packet, &index->packets) {
		if (packet->header.begin < first->header.begin)
			first = packet;
	}
	const struct ctf_metadata *metadata = &first->file->trace->metadata;
	facts->ticks_per_second = metadata->ticks_per_second;
	facts->start_ticks = first->header.begin;
	facts->arch = metadata->arch;
	const struct trace_facts epoch = {
		.start_ticks = -(uint64_t)metadata->clock_offset,
		.ticks_per_second = metadata->ticks_per_second,
	};
	facts->start_utc_ns = trace_time(&epoch, facts->start_ticks);
	facts->has_start_utc = true;
}

// `previous` is NULL at the start of a stream.
static struct ilmap_error *push_losses_before(struct record_sink *sink, const struct indexed_packet *previous,
					      const struct indexed_packet *packet)
{
	const struct ctf_layout *layout = &packet->file->trace->metadata.layout;
	const struct ctf_packet *header = &packet->header;
	int64_t from = previous ? trace_time(&sink->facts, previous->header.end) : 0;
	// Overwritten packets, in a ring or before a snapshot, show only in the numbering.
	uint64_t expected = previous ? previous->header.sequence + 1 : 0;
	if (layout->has_sequence ? header->sequence != expected : previous && previous->breaks_stream)
		TRY(ctf_push_loss(sink, RECORD_CPU_LOSS, from, trace_time(&sink->facts, header->begin), 0));

	uint64_t discarded = header->discarded - (previous ? previous->header.discarded : 0);
	if (layout->long_size == sizeof(uint32_t))
		discarded = (uint32_t)discarded;
	if (!discarded)
		return NULL;
	// A counter that runs backwards is damaged, and tells no number.
	return ctf_push_loss(sink, RECORD_LOSS, from, trace_time(&sink->facts, header->end),
			     discarded > INT64_MAX ? 0 : discarded);
}

static struct ilmap_error *push_losses(struct record_sink *sink, const struct ctf_index *index)
{
	const struct indexed_packet *packets = index->packets.items;
	for (size_t i = 0, count = index->packets.count; i < count; i++) {
		bool is_first = !i || packets[i - 1].stream != packets[i].stream;
		bool is_last = i + 1 == count || packets[i + 1].stream != packets[i].stream;
		TRY(push_losses_before(sink, is_first ? NULL : &packets[i - 1], &packets[i]));
		if (is_last && packets[i].breaks_stream)
			TRY(ctf_push_loss(sink, RECORD_CPU_LOSS,
					  trace_time(&sink->facts, packets[i].header.end), RECORD_END_OF_TIME,
					  0));
	}
	return NULL;
}

static void drop_empty(struct ctf_index *index)
{
	size_t kept = 0;
	ARRAY_FOREACH (packet, &index->packets) {
		if (packet->cut || packet->header.content_size > packet->header.header_size)
			index->packets.items[kept++] = *packet;
	}
	index->packets.count = kept;
}

struct ilmap_error *ctf_index_build(struct reading *reading, struct ctf_catalog *catalog, struct ctf_index *ret)
{
	struct record_sink *sink = reading->sink;
	struct scan scan = {.reading = reading, .catalog = catalog, .index = ret};
	TRY(scan_files(&scan));
	if (scan.unplaced_loss)
		TRY(ctf_push_loss(sink, RECORD_UNPLACED_LOSS, 0, RECORD_END_OF_TIME, 0));
	if (!ret->packets.count)
		return NULL;
	qsort(ret->packets.items, ret->packets.count, sizeof(*ret->packets.items), by_stream);
	drop_repeats(ret);
	set_clock(&sink->facts, ret);
	TRY(push_losses(sink, ret));
	drop_empty(ret);
	qsort(ret->packets.items, ret->packets.count, sizeof(*ret->packets.items), by_time);
	return NULL;
}

void ctf_index_deinit(struct ctf_index *index)
{
	array_deinit(&index->packets);
}
