// The EventPipe containers as inputs.
#include "consumer/input/format.h"
#include "parsers/netperf/netperf.h"
#include "parsers/nettrace/nettrace.h"

static struct ilmap_error *read_nettrace(struct reading *reading, void **state UNUSED, struct source *part)
{
	return read_blocks(reading, &nettrace_format, part);
}

const struct input_format nettrace_input = {
	.name = "nettrace",
	.recognise = nettrace_recognise,
	.read_part = read_nettrace,
	.blocks = &nettrace_format,
};

static struct ilmap_error *read_netperf(struct reading *reading, void **state UNUSED, struct source *part)
{
	return read_blocks(reading, &netperf_format, part);
}

const struct input_format netperf_input = {
	.name = "netperf",
	.recognise = netperf_recognise,
	.read_part = read_netperf,
	.blocks = &netperf_format,
};
