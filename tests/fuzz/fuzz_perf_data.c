#include "parsers/perf/perf_data.h"
#include "tests/fuzz/target.h"

// A mapping that is written must read back the same.
static void check_round_trip(const struct perf_file *file, const struct perf_mapping *mapping, uint64_t time)
{
	CLEANUP(writer_deinit) struct writer out = {0};
	perf_mapping_write(&out, file, mapping, time);
	struct cursor records = cursor_over(out.bytes.items, out.bytes.count);
	struct perf_record record;
	struct perf_mapping again;
	if (!perf_record_next(&records, &record) || cursor_left(&records) ||
	    !perf_record_mapping(&record, &again) || again.start != mapping->start ||
	    strcmp(again.path, mapping->path) != 0)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(perf_file_deinit) struct perf_file file = {0};
	CLEANUP(error_destroyp)
	struct ilmap_error *err = perf_header_parse(cursor_over(data, size), size, &file);
	if (err || (err = perf_attributes_parse(view_over(data, file.data_offset), &file)))
		return 0;
	struct cursor records = cursor_over(data + file.data_offset, file.data_size);
	for (struct perf_record record; perf_record_next(&records, &record);) {
		uint64_t time = perf_record_time(&file, &record);
		struct cursor callers = perf_record_callers(&file, &record, &(uint32_t){0});
		require(!cursor_left(&callers) ||
			(callers.pos > record.body.pos && callers.end <= record.body.end));
		struct perf_mapping mapping;
		if (perf_record_mapping(&record, &mapping) && strlen(mapping.path) < 4096)
			check_round_trip(&file, &mapping, time);
	}
	return 0;
}
