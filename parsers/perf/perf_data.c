#include "parsers/perf/perf_data.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <time.h>

#include "base/binary.h"

enum {
	PIPE_HEADER_SIZE = 16,
	FEATURE_WORDS = 4,
	FEATURE_AUXTRACE = 18,
	FEATURE_DIR_FORMAT = 24,
	FEATURE_COMPRESSED = 27,
	FIRST_TOOL_RECORD = 64, // From here on the records are perf's own, and carry no time.
	FIELD_SIZE = 8,
	// The bit fields of perf_event_attr follow its read_format.
	ATTRIBUTE_FLAGS_OFFSET = offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t),
	SAMPLE_ID_ALL_BIT = 18,
	USE_CLOCKID_BIT = 25,
	FILE_IDENTITY_SIZE = 24, // Of MMAP2: a device and an inode, or a build id.
};

// The fields that precede the time in a sample, and those that follow it at the end of any other record.
static const uint64_t before_time = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
static const uint64_t after_time =
	PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
// Those between the time and the counter values, which the call chain follows.
static const uint64_t before_values =
	PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;

static size_t fields_size(uint64_t fields)
{
	return (size_t)__builtin_popcountll(fields) * FIELD_SIZE;
}

static struct ilmap_error *damaged(void)
{
	return error_new(ERROR_FORMAT, "cut short or damaged; record again with " PERF_RECORD_COMMAND);
}

static struct ilmap_error *refuse(const char *what, const char *option)
{
	return error_new(ERROR_UNSUPPORTED, "%s is not read; record without %s: " PERF_RECORD_COMMAND, what,
			 option);
}

static struct ilmap_error *read_attribute(struct cursor attribute, struct perf_layout *ret)
{
	struct cursor type = cursor_at(attribute, offsetof(struct perf_event_attr, sample_type));
	struct cursor flag_word = cursor_at(attribute, ATTRIBUTE_FLAGS_OFFSET);
	struct cursor clock = cursor_at(attribute, offsetof(struct perf_event_attr, clockid));
	uint64_t flags = cursor_u64(&flag_word);
	ret->sample_type = cursor_u64(&type);
	ret->read_format = cursor_u64(&type);
	if (!(flags >> USE_CLOCKID_BIT & 1) || cursor_u32(&clock) != CLOCK_MONOTONIC)
		return error_new(ERROR_UNSUPPORTED,
				 "not recorded on CLOCK_MONOTONIC, the clock of .NET's events; "
				 "record with " PERF_RECORD_COMMAND);
	if (!(flags >> SAMPLE_ID_ALL_BIT & 1) || !(ret->sample_type & PERF_SAMPLE_TIME) ||
	    !(ret->sample_type & PERF_SAMPLE_TID))
		return error_new(ERROR_UNSUPPORTED, "its records lack times or threads; record with "
						    "`perf record -T -k mono -g -o perf.data ...`");
	return NULL;
}

// Each attribute ends in the section that lists the ids of its event.
static struct ilmap_error *read_ids(struct perf_file *perf, struct view file, struct cursor attributes)
{
	for (size_t event = 0; event < perf->layouts.count; event++) {
		cursor_take(&attributes, perf->attribute_size - PERF_SECTION_SIZE);
		uint64_t offset = cursor_u64(&attributes);
		struct cursor ids = view_read(file, offset, cursor_u64(&attributes));
		size_t count = perf->ids.count + cursor_left(&ids) / FIELD_SIZE;
		if (ids.overrun || !(perf->layouts.items[event].sample_type & PERF_SAMPLE_IDENTIFIER) ||
		    count > file.size / FIELD_SIZE)
			return damaged();
		while (cursor_left(&ids) >= FIELD_SIZE) {
			if (!ARRAY_PUSH(&perf->ids,
					(struct sort_item){.key = cursor_u64(&ids), .value = event}))
				return error_no_memory();
		}
	}
	return sort_by_key(perf->ids.items, perf->ids.count) ? NULL : error_no_memory();
}

static bool same_layout(const struct perf_layout *a, const struct perf_layout *b)
{
	uint64_t used = before_time | before_values | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN;
	return !((a->sample_type ^ b->sample_type) & used) &&
	       (!(a->sample_type & PERF_SAMPLE_READ) || a->read_format == b->read_format);
}

struct ilmap_error *perf_attributes_parse(struct view front, struct perf_file *perf)
{
	struct cursor attributes = view_read(front, perf->attributes_offset, perf->attributes_size);
	uint64_t size = perf->attribute_size;
	if (size <= PERF_SECTION_SIZE || !cursor_left(&attributes) || cursor_left(&attributes) % size)
		return damaged();
	bool differ = false;
	for (struct cursor rest = attributes; cursor_left(&rest);) {
		struct perf_layout layout;
		TRY(read_attribute(cursor_split(&rest, size), &layout));
		if (!ARRAY_PUSH(&perf->layouts, layout))
			return error_no_memory();
		differ |= !same_layout(&layout, perf->layouts.items);
	}
	return differ ? read_ids(perf, front, attributes) : NULL;
}

static struct ilmap_error *read_features(struct perf_file *perf, struct cursor words)
{
	uint64_t first = cursor_u64(&words);
	if (first >> FEATURE_COMPRESSED & 1)
		return refuse("a compressed recording", "-z");
	if (first >> FEATURE_DIR_FORMAT & 1)
		return refuse("a recording in a folder", "--threads");
	if (first >> FEATURE_AUXTRACE & 1)
		return refuse("a hardware trace", "intel_pt and the like");
	perf->feature_count = (unsigned)__builtin_popcountll(first);
	while (cursor_left(&words))
		perf->feature_count += (unsigned)__builtin_popcountll(cursor_u64(&words));
	return NULL;
}

struct ilmap_error *perf_header_parse(struct cursor header, uint64_t file_size, struct perf_file *ret)
{
	*ret = (struct perf_file){0};
	const uint8_t *magic = cursor_take(&header, sizeof(uint64_t));
	if (!magic || memcmp(magic, "PERFILE2", sizeof(uint64_t)) != 0)
		return error_new(ERROR_FORMAT,
				 "not a little-endian perf.data file; unpack it if it is compressed, "
				 "or record one with " PERF_RECORD_COMMAND);
	if (cursor_u64(&header) == PIPE_HEADER_SIZE)
		return refuse("a recording that was written to a pipe", "`-o -`");
	ret->attribute_size = cursor_u64(&header);
	ret->attributes_offset = cursor_u64(&header);
	ret->attributes_size = cursor_u64(&header);
	ret->data_offset = cursor_u64(&header);
	ret->data_size = cursor_u64(&header);
	cursor_take(&header, PERF_SECTION_SIZE); // The event types, which perf no longer uses.
	TRY(read_features(ret, cursor_split(&header, FEATURE_WORDS * sizeof(uint64_t))));
	if (header.overrun)
		return damaged();
	if (!ret->data_size)
		return error_new(ERROR_FORMAT,
				 "perf did not finish this file; stop `perf record` with Ctrl-C or "
				 "SIGINT, and wait for it to end");
	if (ret->data_offset < PERF_HEADER_SIZE || ret->data_offset > file_size || ret->data_size > file_size ||
	    ret->data_offset + ret->data_size + ret->feature_count * PERF_SECTION_SIZE > file_size)
		return damaged();
	// What lies after the records moves when they grow, and only the feature table is adjusted.
	if (ret->attributes_offset >= ret->data_offset)
		return refuse("a file with its attributes after its records",
			      "passing it through `perf inject`");
	return NULL;
}

void perf_file_deinit(struct perf_file *file)
{
	array_deinit(&file->layouts);
	array_deinit(&file->ids);
}

bool perf_record_next(struct cursor *records, struct perf_record *ret)
{
	struct cursor rest = *records;
	ret->type = cursor_u32(&rest);
	ret->misc = cursor_u16(&rest);
	ret->body = cursor_split(&rest, cursor_u16(&rest) - sizeof(struct perf_event_header));
	if (!rest.overrun)
		*records = rest;
	return !rest.overrun;
}

static uint64_t field_at(struct cursor body, size_t offset)
{
	body = cursor_at(body, offset);
	return cursor_u64(&body);
}

// The event's id is the first field of a sample, and the last of any other record.
static const struct perf_layout *layout_of(const struct perf_file *file, const struct perf_record *record)
{
	if (!file->ids.count)
		return file->layouts.items;
	uint64_t id = field_at(
		record->body, record->type == PERF_RECORD_SAMPLE ? 0 : cursor_left(&record->body) - FIELD_SIZE);
	const struct sort_item *ids = file->ids.items;
	size_t after = PARTITION_POINT(i, file->ids.count, ids[i].key <= id);
	return &file->layouts.items[after && ids[after - 1].key == id ? ids[after - 1].value : 0];
}

uint64_t perf_record_time(const struct perf_file *file, const struct perf_record *record)
{
	if (record->type >= FIRST_TOOL_RECORD)
		return 0;
	uint64_t sample_type = layout_of(file, record)->sample_type;
	size_t last = cursor_left(&record->body) - FIELD_SIZE;
	uint64_t time = field_at(record->body, record->type == PERF_RECORD_SAMPLE
						       ? fields_size(sample_type & before_time)
						       : last - fields_size(sample_type & after_time));
	return time == UINT64_MAX ? 0 : time;
}

// The counter values of PERF_SAMPLE_READ: two optional times, and for each counter its value and optional
// words.
static void skip_values(struct cursor *body, uint64_t format)
{
	const uint64_t times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	uint64_t counters = format & PERF_FORMAT_GROUP ? cursor_u64(body) : 1;
	size_t counter_size = FIELD_SIZE + fields_size(format & ~(times | PERF_FORMAT_GROUP));
	cursor_take(body, fields_size(format & times) + MIN_OF(counters, UINT16_MAX) * counter_size);
}

struct cursor perf_record_callers(const struct perf_file *file, const struct perf_record *record, uint32_t *pid)
{
	const struct perf_layout *layout = layout_of(file, record);
	*pid = 0;
	if (record->type != PERF_RECORD_SAMPLE || !(layout->sample_type & PERF_SAMPLE_CALLCHAIN))
		return (struct cursor){0};
	struct cursor body =
		cursor_at(record->body, fields_size(layout->sample_type & before_time) - FIELD_SIZE);
	*pid = cursor_u32(&body);
	// The thread and the time come first.
	cursor_take(&body, sizeof(uint32_t) + FIELD_SIZE + fields_size(layout->sample_type & before_values));
	if (layout->sample_type & PERF_SAMPLE_READ)
		skip_values(&body, layout->read_format);
	uint64_t count = cursor_u64(&body);
	struct cursor chain = cursor_split(&body, MIN_OF(count, UINT16_MAX) * FIELD_SIZE);
	while (cursor_left(&chain) && cursor_u64(&chain) != (uint64_t)PERF_CONTEXT_USER)
		continue;
	cursor_u64(&chain); // The instruction at which the thread stood.
	return chain;
}

bool perf_record_mapping(const struct perf_record *record, struct perf_mapping *ret)
{
	if ((record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2) ||
	    (record->misc & (PERF_RECORD_MISC_CPUMODE_MASK | PERF_RECORD_MISC_MMAP_DATA)) !=
		    PERF_RECORD_MISC_USER)
		return false;
	struct cursor body = record->body;
	*ret = (struct perf_mapping){.pid = cursor_u32(&body)};
	cursor_u32(&body); // The thread.
	ret->start = cursor_u64(&body);
	ret->size = cursor_u64(&body);
	ret->file_offset = cursor_u64(&body);
	if (record->type == PERF_RECORD_MMAP2)
		cursor_take(&body, FILE_IDENTITY_SIZE + 2 * sizeof(uint32_t)); // With protection and flags.
	ret->path = cursor_string(&body);
	return !body.overrun && ret->start + ret->size > ret->start;
}

static void write_identity(struct writer *out, const struct perf_mapping *mapping)
{
	uint8_t identity[FILE_IDENTITY_SIZE] = {mapping->build_id_size};
	if (mapping->build_id)
		memcpy(identity + FILE_IDENTITY_SIZE - PERF_BUILD_ID_ROOM, mapping->build_id,
		       mapping->build_id_size);
	write_bytes(out, identity, sizeof(identity));
}

void perf_mapping_write(struct writer *out, const struct perf_file *file, const struct perf_mapping *mapping,
			uint64_t time)
{
	size_t start = out->bytes.count, length = strlen(mapping->path);
	write_u32(out, PERF_RECORD_MMAP2);
	write_u16(out, PERF_RECORD_MISC_USER | (mapping->build_id ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0));
	write_u16(out, 0);
	write_u32(out, mapping->pid);
	write_u32(out, mapping->pid);
	write_u64(out, mapping->start);
	write_u64(out, mapping->size);
	write_u64(out, mapping->file_offset);
	write_identity(out, mapping);
	write_u32(out, PROT_READ | PROT_EXEC);
	write_u32(out, MAP_PRIVATE);
	write_bytes(out, mapping->path, length);
	write_zeros(out, FIELD_SIZE - length % FIELD_SIZE);
	write_u32(out, mapping->pid);
	write_u32(out, mapping->pid);
	write_u64(out, time);
	write_zeros(out,
		    fields_size(file->layouts.items->sample_type & after_time)); // Id 0 means the first event.
	if (!out->failed)
		store_u16(out->bytes.items + start + offsetof(struct perf_event_header, size),
			  (uint16_t)(out->bytes.count - start));
}
