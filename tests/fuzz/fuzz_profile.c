// Any trace, through its stacks to each format of a profile. The input's size chooses the event and the detail.
#include <fcntl.h>
#include <ilmap/profile.h>

#include "tests/fuzz/tables.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(closep) int input = memfd_create("trace", MFD_CLOEXEC);
	CLEANUP(closep) int output = open("/dev/null", O_WRONLY | O_CLOEXEC);
	require(pwrite(input, data, size, 0) == (ssize_t)size);
	struct ilmap_open_options reading = {
		.size = sizeof(reading), .threads = 1, .worker_path = "/nonexistent"};
	struct ilmap_profile_options options = {
		.size = sizeof(options), .event = size % (ILMAP_PROFILE_CONTENTION + 1), .open = &reading};
	struct ilmap_profile *profile = NULL;
	CLEANUP(error_destroyp) struct ilmap_error *err = ilmap_profile_open_fd(input, &options, &profile);
	struct ilmap_profile_write_options writing = {
		.size = sizeof(writing), .detail = size % (ILMAP_PROFILE_BY_METHOD + 1), .tiers = size & 4};
	for (; !err && writing.format <= ILMAP_PROFILE_FLAMEGRAPH; writing.format++)
		err = ilmap_profile_write(profile, &writing, output);
	ilmap_profile_close(profile);
	return 0;
}
