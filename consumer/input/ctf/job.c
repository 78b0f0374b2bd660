#include "consumer/input/ctf/job.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "parsers/ctf/rewrite.h"

enum {
	// A worker takes about as long to start as to read 1 MiB, and its output is held until it ends.
	JOB_SIZE = 4 * MIB,
	COPY_SIZE = 128 * KIB,
};

uint64_t job_size(struct job job)
{
	uint64_t size = 0;
	for (size_t i = 0; i < job.count; i++)
		size += job.packets[i].header.content_size;
	return size;
}

// A cut packet stands alone, since its worker is bound to fail.
static bool may_follow(const struct indexed_packet *first, const struct indexed_packet *packet)
{
	return packet == first || (!first->cut && !packet->cut && packet->file->trace == first->file->trace);
}

// `last_job` notes, for each stream, the first packet of the latest job that has it.
static struct job next_job(struct job rest, const struct indexed_packet **last_job)
{
	struct job job = {.packets = rest.packets};
	size_t streams = 0;
	for (uint64_t size = 0; job.count < rest.count; job.count++) {
		const struct indexed_packet *packet = &job.packets[job.count];
		streams += last_job[packet->stream] != job.packets;
		size += packet->header.content_size;
		if (!may_follow(job.packets, packet) || streams > WORKER_STREAM_LIMIT ||
		    (job.count && size > JOB_SIZE))
			break;
		last_job[packet->stream] = job.packets;
	}
	return job;
}

static int by_begin(const void *left, const void *right)
{
	const struct job *a = left, *b = right;
	return COMPARE(a->packets->header.begin, b->packets->header.begin) ?: COMPARE(a->packets, b->packets);
}

struct ilmap_error *jobs_plan(const struct ctf_index *index, struct jobs *ret)
{
	struct job rest = {.packets = index->packets.items, .count = index->packets.count};
	if (!rest.count)
		return NULL;
	CLEANUP(array_deinit) ARRAY(const struct indexed_packet *) last_job = {0};
	do {
		if (!ARRAY_PUSH(&last_job, NULL))
			return error_no_memory();
	} while (last_job.count < index->stream_count);
	while (rest.count) {
		struct job job = next_job(rest, last_job.items);
		if (!ARRAY_PUSH(ret, job))
			return error_no_memory();
		rest.packets += job.count;
		rest.count -= job.count;
	}
	qsort(ret->items, ret->count, sizeof(*ret->items), by_begin);
	return NULL;
}

// The metadata, and then a file for each stream.
struct private_trace {
	int fds[1 + WORKER_STREAM_LIMIT];
	uint32_t streams[1 + WORKER_STREAM_LIMIT];
	size_t count;
};

static void private_trace_deinit(struct private_trace *trace)
{
	for (size_t i = 0; i < trace->count; i++)
		close(trace->fds[i]);
}

static struct ilmap_error *file_for(struct private_trace *trace, uint32_t stream, int *fd)
{
	size_t i = 0;
	while (i < trace->count && trace->streams[i] != stream)
		i++;
	if (i == trace->count) {
		// Never one of the three standard descriptors, which the caller may have closed.
		CLEANUP(closep) int created = memfd_create("ilmap", MFD_CLOEXEC);
		if (created < 0 || (trace->fds[i] = fcntl(created, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) < 0)
			return error_from_errno("cannot make a file in memory");
		trace->streams[trace->count++] = stream;
	}
	*fd = trace->fds[i];
	return NULL;
}

static struct ilmap_error *add_metadata(struct private_trace *trace, struct job job)
{
	uint64_t largest = 0;
	for (size_t i = 0; i < job.count; i++)
		largest = MAX_OF(largest, job.packets[i].header.content_size);
	CLEANUP(writer_deinit) struct writer text = {0};
	ctf_rewrite_metadata(job.packets->file->trace->metadata.text, largest, &text);
	int fd = -1;
	TRY(file_for(trace, UINT32_MAX, &fd));
	return writer_flush(&text, fd);
}

// Leaves the padding out.
static struct ilmap_error *add_packet(struct private_trace *trace, struct ctf_catalog *catalog,
				      const struct indexed_packet *packet, uint8_t *buffer)
{
	const struct ctf_file *file = packet->file;
	uint64_t size = packet->header.content_size;
	int fd = -1;
	TRY(file_for(trace, packet->stream, &fd));
	for (uint64_t done = 0; done < size; done += COPY_SIZE) {
		size_t wanted = (size_t)MIN_OF(size - done, COPY_SIZE), count;
		TRY(ctf_catalog_read(catalog, file, buffer, wanted, packet->offset + done, &count));
		if (count < wanted)
			return error_new(ERROR_FORMAT, "%s: the file shrank while it was read", file->name);
		if (!done)
			ctf_packet_resize(buffer, &file->trace->metadata.layout, size);
		TRY(write_fully(fd, buffer, count));
	}
	return NULL;
}

struct ilmap_error *job_start(struct job job, const struct reading *reading, struct ctf_catalog *catalog,
			      struct worker *worker)
{
	CLEANUP(private_trace_deinit) struct private_trace trace = {0};
	CLEANUP(array_deinit) struct bytes buffer = {0};
	if (!ARRAY_RESERVE(&buffer, COPY_SIZE))
		return error_no_memory();
	TRY(add_metadata(&trace, job));
	for (size_t i = 0; i < job.count; i++)
		TRY(add_packet(&trace, catalog, &job.packets[i], buffer.items));
	return worker_start_stored(worker, reading, trace.fds, trace.count);
}
