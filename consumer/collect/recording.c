#include "consumer/collect/recording.h"

#include "consumer/collect/notice.h"
#include "consumer/collect/trace_file.h"
#include "parsers/nettrace/splice.h"

// However large its rundown, a file has room for this share of the size limit in live events.
enum {
	LIVE_SHARE_DIVISOR = 4
};

struct session_stream {
	struct bytes pending; // What is not yet a whole block.
	uint64_t offset;      // Of the first pending byte; 0 until the header has come.
	bool complete, closed;
};

struct sheet {
	struct trace_file file;
	struct splice splice;
};

struct recording {
	const struct ilmap_collect_options *options;
	struct session_stream streams[SESSION_KINDS];
	struct bytes header;
	struct history history; // Kept only for rotation.

	struct sheet current, previous; // The second is open only while the first awaits its rundown.
	uint64_t previous_end;		// Where the previous file stood when the current one began.
	uint64_t rotate_at;
	uint64_t batch_offset; // Where the latest batch began in the live stream.
	uint64_t rundown_size; // Of the latest.
	bool joined_late, warned_of_size, failed;
	ARRAY(char *) finished_paths; // Of the files that may have to be removed, oldest first.
};

static bool is_open(const struct sheet *sheet)
{
	return sheet->file.fd >= 0;
}

static uint64_t sheet_size(const struct sheet *sheet)
{
	return sheet->splice.out.taken + sheet->splice.out.w.bytes.count;
}

static struct ilmap_error *sheet_flush(struct sheet *sheet)
{
	if (!is_open(sheet))
		return NULL;
	sheet->splice.out.taken = sheet_size(sheet);
	return trace_file_append(&sheet->file, &sheet->splice.out.w);
}

static void sheet_close(struct sheet *sheet)
{
	trace_file_close(&sheet->file);
	splice_deinit(&sheet->splice);
	sheet->splice = (struct splice){0};
}

static struct cursor header_of(const struct recording *recording)
{
	return cursor_over(recording->header.items, recording->header.count);
}

// Any file may be the last, so it leaves room for a closing rundown like the latest one. `overhead` is what it
// holds that does not count as its live events.
static void plan_rotation(struct recording *recording, uint64_t overhead)
{
	uint64_t limit = recording->options->max_size;
	recording->rotate_at =
		MAX_OF(limit - MIN_OF(limit, recording->rundown_size), overhead + limit / LIVE_SHARE_DIVISOR);
}

static void warn_if_oversized(struct recording *recording)
{
	uint64_t limit = recording->options->max_size, needed = recording->rotate_at + recording->rundown_size;
	if (!limit || needed <= limit || recording->warned_of_size)
		return;
	recording->warned_of_size = true;
	notify(recording->options, ILMAP_NOTICE_WARNING,
	       "a rundown takes %llu KiB, so files can pass the size limit; make it three times that or more",
	       (unsigned long long)(recording->rundown_size / KIB));
}

// Ends the previous file where the current one began, and removes the oldest if there are too many.
static struct ilmap_error *retire_previous(struct recording *recording)
{
	struct trace_file *file = &recording->previous.file;
	TRY(sheet_flush(&recording->previous));
	TRY(trace_file_finish(file, recording->previous_end, true));
	notify(recording->options, ILMAP_NOTICE_PROGRESS, "finished %s", file->path);
	__auto_type paths = &recording->finished_paths;
	if (recording->options->max_files) {
		if (!ARRAY_PUSH(paths, file->path))
			return error_no_memory();
		file->path = NULL;
		if (paths->count >= recording->options->max_files) {
			if (!unlink(paths->items[0]))
				notify(recording->options, ILMAP_NOTICE_PROGRESS,
				       "removed %s, to keep the last %u files", paths->items[0],
				       recording->options->max_files);
			free(paths->items[0]);
			memmove(paths->items, paths->items + 1, --paths->count * sizeof(*paths->items));
		}
	}
	sheet_close(&recording->previous);
	return NULL;
}

static struct ilmap_error *rotate(struct recording *recording)
{
	struct sheet *current = &recording->current;
	TRY(splice_finish(&current->splice));
	CLEANUP(trace_file_close) struct trace_file next = {.fd = -1};
	TRY(trace_file_create_numbered(&next, recording->options->output));
	recording->previous = *current;
	recording->previous_end = sheet_size(current);
	current->file = next;
	next = (struct trace_file){.fd = -1};
	TRY(splice_init(&current->splice, header_of(recording), recording->previous.splice.latest_ticks,
			&recording->history));
	plan_rotation(recording, sheet_size(current));
	if (recording->options->no_rundown)
		return retire_previous(recording);
	splice_await_rundown(&current->splice);
	return NULL;
}

// A runtime sends its events in batches, and within one thread by thread. A file that ended inside a batch
// could lack the load of a method that another of its threads ran. Without rundowns no file stands alone
// anyway.
static bool rotation_is_due(struct recording *recording, const struct block *block)
{
	const struct splice *splice = &recording->current.splice;
	if (block->state != BLOCK_WHOLE || !history_may_cut_before(&recording->history, block))
		return false;
	uint64_t until_next_chance = cursor_left(&block->body);
	if (!recording->options->no_rundown) {
		if (!splice_is_between_batches(splice, block))
			return false;
		until_next_chance = MAX_OF(until_next_chance, block->offset - recording->batch_offset);
		recording->batch_offset = block->offset;
	}
	return !splice->awaits_rundown && splice->has_live_events &&
	       sheet_size(&recording->current) + until_next_chance > recording->rotate_at;
}

static struct ilmap_error *add_live_block(struct recording *recording, const struct block *block)
{
	struct sheet *current = &recording->current;
	bool rotates = recording->options->max_size;
	if (rotates && rotation_is_due(recording, block))
		TRY(rotate(recording));
	TRY(splice_add_live(&current->splice, block));
	if (is_open(&recording->previous))
		TRY(splice_add_live(&recording->previous.splice, block));
	return rotates && block->state == BLOCK_WHOLE ? history_add(&recording->history, block) : NULL;
}

static struct ilmap_error *begin_first_file(struct recording *recording, struct cursor header,
					    const struct trace_facts *facts)
{
	recording->history.stacks.narrow = facts->pointer_size == sizeof(uint32_t);
	if (!ARRAY_APPEND(&recording->header, header.pos, cursor_left(&header)))
		return error_no_memory();
	CLEANUP(freep) char *kept = NULL;
	TRY(trace_file_make_room(&recording->current.file, &kept));
	if (kept)
		notify(recording->options, ILMAP_NOTICE_WARNING, "%s held an unfinished trace, which is now %s",
		       recording->options->output, kept);
	TRY(splice_init(&recording->current.splice, header, facts->start_ticks, NULL));
	plan_rotation(recording, 0);
	if (recording->joined_late)
		splice_await_rundown(&recording->current.splice);
	return NULL;
}

// Leaves `*position` at 0 if the header is not whole yet.
static struct ilmap_error *read_header(struct recording *recording, enum session_kind kind, struct piece piece,
				       size_t *position)
{
	struct cursor c = cursor_over(piece.bytes, piece.size);
	struct trace_facts facts;
	TRY(nettrace_read_header(&c, &facts));
	if (c.overrun)
		return NULL;
	*position = (size_t)(c.pos - piece.bytes);
	return kind == SESSION_LIVE ? begin_first_file(recording, cursor_over(piece.bytes, *position), &facts)
				    : NULL;
}

// Nothing follows the end tag, which a reader of files cannot assume.
static bool at_end_tag(struct piece piece, size_t position)
{
	return position < piece.size && piece.bytes[position] == TAG_NULL;
}

static struct ilmap_error *read_pending(struct recording *recording, enum session_kind kind, bool last)
{
	struct session_stream *stream = &recording->streams[kind];
	struct piece piece = {stream->pending.items, stream->pending.count, stream->offset, last};
	size_t position = 0;
	if (!stream->offset)
		TRY(read_header(recording, kind, piece, &position));
	while ((stream->offset || position) && !(stream->complete = at_end_tag(piece, position))) {
		struct block block;
		TRY(nettrace_next_block(piece, &position, &block));
		if (block.kind == BLOCK_NONE)
			break;
		if (block.state != BLOCK_CUT && (block.state != BLOCK_WHOLE || block.kind >= BLOCK_UNKNOWN))
			return error_new(ERROR_FORMAT, "the runtime's stream is damaged at byte %llu",
					 (unsigned long long)block.offset);
		TRY(kind == SESSION_LIVE ? add_live_block(recording, &block)
					 : splice_add_rundown(&recording->current.splice, &block));
	}
	if (position) {
		stream->offset += position;
		stream->pending.count -= position;
		memmove(stream->pending.items, stream->pending.items + position, stream->pending.count);
	}
	TRY(sheet_flush(&recording->previous));
	return sheet_flush(&recording->current);
}

struct ilmap_error *recording_feed(struct recording *recording, enum session_kind kind, const uint8_t *bytes,
				   size_t size, bool *ended)
{
	struct session_stream *stream = &recording->streams[kind];
	struct ilmap_error *err = ARRAY_APPEND(&stream->pending, bytes, size)
					  ? read_pending(recording, kind, false)
					  : error_no_memory();
	recording->failed |= err != NULL;
	*ended = stream->complete;
	return err;
}

static struct ilmap_error *end_rundown(struct recording *recording)
{
	struct session_stream *stream = &recording->streams[SESSION_RUNDOWN];
	bool complete = stream->complete;
	if (complete)
		recording->rundown_size = stream->offset;
	*stream = (struct session_stream){.pending = {stream->pending.items, 0, stream->pending.capacity}};
	recording->current.splice.awaits_rundown = false;
	if (is_open(&recording->previous) && !complete) {
		unlink(recording->current.file.path);
		sheet_close(&recording->current);
		recording->current = recording->previous;
		recording->previous = (struct sheet){.file.fd = -1};
	}
	// A rundown that failed is not tried again at once.
	plan_rotation(recording, complete ? recording->rundown_size : sheet_size(&recording->current));
	if (complete)
		warn_if_oversized(recording);
	return is_open(&recording->previous) ? retire_previous(recording) : NULL;
}

static struct ilmap_error *end_last_file(struct recording *recording)
{
	struct sheet *sheet = &recording->current;
	bool complete = recording->streams[SESSION_LIVE].complete;
	TRY(splice_finish(&sheet->splice));
	TRY(sheet_flush(sheet));
	TRY(trace_file_finish(&sheet->file, sheet->file.size, complete));
	if (sheet->file.path)
		notify(recording->options, ILMAP_NOTICE_PROGRESS, "wrote %s (%llu KiB)", sheet->file.path,
		       (unsigned long long)(ALIGN_UP(sheet->file.size, KIB) / KIB));
	if (!complete)
		notify(recording->options, ILMAP_NOTICE_WARNING,
		       "the trace is cut short, as when the process is killed; all that came of it is kept");
	sheet_close(sheet);
	return NULL;
}

static struct ilmap_error *end_session(struct recording *recording, enum session_kind kind)
{
	struct session_stream *stream = &recording->streams[kind];
	if (!stream->complete && !stream->closed && stream->offset)
		TRY(read_pending(recording, kind, true));
	if (kind == SESSION_LIVE)
		stream->closed = true;
	else if (recording_wants_rundown(recording))
		TRY(end_rundown(recording));
	// The rest of a rundown may still wait in its socket when the live stream ends.
	bool done = recording->streams[SESSION_LIVE].closed && !recording_wants_rundown(recording);
	return done ? end_last_file(recording) : NULL;
}

struct ilmap_error *recording_end_session(struct recording *recording, enum session_kind kind)
{
	// After a failed write the files stay as they are.
	if (recording->failed || !recording_started(recording) || !is_open(&recording->current))
		return NULL;
	struct ilmap_error *err = end_session(recording, kind);
	recording->failed = err;
	return err;
}

void recording_joined_late(struct recording *recording)
{
	recording->joined_late = !recording->options->no_rundown;
	if (recording->joined_late && recording_started(recording))
		splice_await_rundown(&recording->current.splice);
}

bool recording_wants_rundown(const struct recording *recording)
{
	return recording->current.splice.awaits_rundown;
}

bool recording_started(const struct recording *recording)
{
	return recording->header.count;
}

struct ilmap_error *recording_create(const struct ilmap_collect_options *options, struct recording **ret)
{
	struct recording *recording = *ret = calloc(1, sizeof(*recording));
	if (!recording)
		return error_no_memory();
	recording->options = options;
	struct trace_file *file = &recording->current.file;
	file->fd = recording->previous.file.fd = -1;
	if (!options->output)
		return trace_file_adopt(file, options->output_fd);
	return (options->max_size ? trace_file_create_numbered : trace_file_open)(file, options->output);
}

void recording_destroy(struct recording *recording)
{
	if (!recording)
		return;
	sheet_close(&recording->current);
	sheet_close(&recording->previous);
	for (size_t i = 0; i < SESSION_KINDS; i++)
		array_deinit(&recording->streams[i].pending);
	array_deinit(&recording->header);
	history_deinit(&recording->history);
	ARRAY_FOREACH (path, &recording->finished_paths)
		free(*path);
	array_deinit(&recording->finished_paths);
	free(recording);
}
