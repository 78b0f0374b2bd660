// stream < TRACE: follows a trace as it is written, in flat memory, and prints each change.
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include <ilmap/ilmap.h>

static const int64_t ten_seconds_ns = 10000000000;

static void print_change(void *context, enum ilmap_change change, const struct ilmap_version *version)
{
	static const char *const words[] = {
		[ILMAP_CHANGE_LOAD] = "load",
		[ILMAP_CHANGE_TABLE] = "table",
		[ILMAP_CHANGE_UNLOAD] = "unload",
		[ILMAP_CHANGE_REVIVE] = "revive",
	};
	char name[256];
	ilmap_escape(version->name ? version->name : "?", name, sizeof(name));
	fprintf(context, "%s 0x%" PRIx64 " %" PRIu32 " %s\n", words[change], version->start, version->size,
		name);
}

int main(void)
{
	struct ilmap_stream_options options = {
		.size = sizeof(options),
		.forget_after_ns = ten_seconds_ns,
		.changed = print_change,
		.context = stdout,
	};
	struct ilmap_stream *stream = NULL;
	struct ilmap_error *err = ilmap_stream_create(&options, &stream);

	char buffer[65536];
	ssize_t size = 0;
	while (!err && (size = read(STDIN_FILENO, buffer, sizeof(buffer))) > 0) {
		err = ilmap_stream_feed(stream, buffer, (size_t)size);
		fflush(stdout);
	}
	if (size < 0)
		perror("standard input");
	if (!err)
		err = ilmap_stream_finish(stream);
	ilmap_stream_destroy(stream);
	if (!err)
		return size < 0;

	ilmap_escape(ilmap_error_message(err), buffer, sizeof(buffer));
	fprintf(stderr, "%s\n", buffer);
	ilmap_error_destroy(err);
	return 1;
}
