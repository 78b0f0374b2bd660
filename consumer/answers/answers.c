// Answers queries in pieces, side by side, and writes them in order. A piece is whatever has arrived, so a
// lone query is answered at once and a flood is shared among the cores.
#include "base/pipeline.h"
#include "consumer/answers/format.h"
#include "consumer/answers/lines.h"
#include "consumer/answers/prefetch.h"
#include "consumer/options.h"

enum {
	QUERIES_PER_PIECE = 512,
	SOLO_PIECES = 4,
	// How much of a malformed line its error repeats.
	QUOTE_LENGTH = 80,
};

struct request {
	struct ilmap_query query;
	const char *problem; // Why the text is no query, or NULL.
	size_t quote;	     // Then where the text starts in `quotes`.
};

struct piece {
	_Alignas(CACHE_LINE) ARRAY(struct request) requests;
	ARRAY(char) quotes;
	struct answer_writer writer;
	uint64_t ambiguous;
	struct ilmap_query first_ambiguous;
};

struct job {
	struct piece pieces[PIPELINE_SLOTS];
	struct ilmap_resolver *resolver;
	struct ilmap_answer_options options;
	int output_fd;
	struct ilmap_answer_totals totals;
	// The queries come from one of these.
	struct line_reader lines;
	const struct ilmap_query *queries;
	size_t query_count;
};

static bool add_request(struct job *job, struct piece *piece, struct request request)
{
	if (job->options.return_address || (job->options.stack && job->totals.queries))
		request.query.flags |= ILMAP_QUERY_RETURN_ADDRESS;
	job->totals.queries++;
	return ARRAY_PUSH(&piece->requests, request);
}

static bool add_quote(struct piece *piece, struct slice text)
{
	for (const char *pos = text.start; pos < text.end && pos - text.start < QUOTE_LENGTH; pos++) {
		if (!ARRAY_PUSH(&piece->quotes, *pos ?: '?'))
			return false;
	}
	return ARRAY_PUSH(&piece->quotes, '\0');
}

static bool add_line(struct job *job, struct piece *piece, struct slice line)
{
	struct request request = {.quote = piece->quotes.count};
	struct slice text = slice_trim(line);
	if ((size_t)(line.end - line.start) > MAX_LINE_LENGTH)
		request.problem = "the line is too long";
	else if (text.start == text.end)
		return true;
	else
		request.problem =
			ilmap_query_parse(text.start, (size_t)(text.end - text.start), &request.query);
	job->totals.malformed += request.problem != NULL;
	return (!request.problem || add_quote(piece, text)) && add_request(job, piece, request);
}

static struct ilmap_error *take_lines(void *context, unsigned slot, bool *last)
{
	struct job *job = context;
	TRY(line_reader_fill(&job->lines));
	for (struct slice line; line_reader_next(&job->lines, &line);) {
		if (!add_line(job, &job->pieces[slot], line))
			return error_no_memory();
	}
	*last = job->lines.ended;
	return NULL;
}

static struct ilmap_error *take_queries(void *context, unsigned slot, bool *last)
{
	struct job *job = context;
	for (int i = 0; i < QUERIES_PER_PIECE && job->totals.queries < job->query_count; i++) {
		struct request request = {.query = job->queries[job->totals.queries]};
		if (!add_request(job, &job->pieces[slot], request))
			return error_no_memory();
	}
	*last = job->totals.queries == job->query_count;
	return NULL;
}

static struct ilmap_error *answer(const struct job *job, struct piece *piece, const struct request *request)
{
	const struct answer_format *format = job->options.json ? &json_answers : &text_answers;
	if (request->problem) {
		format->write_malformed(&piece->writer.out, piece->quotes.items + request->quote,
					request->problem);
		return NULL;
	}
	struct ilmap_location location;
	struct ilmap_error *err = ilmap_resolve(job->resolver, &request->query, &location);
	if (!err) {
		format->write_answer(&piece->writer, request->query.address, &location);
		return NULL;
	}
	if (err->code != ERROR_AMBIGUOUS)
		return err;
	format->write_ambiguous(&piece->writer.out, request->query.address, err->message);
	if (!piece->ambiguous++)
		piece->first_ambiguous = request->query;
	error_destroy(err);
	return NULL;
}

static struct ilmap_error *answer_piece(void *context, unsigned slot)
{
	struct job *job = context;
	struct piece *piece = &job->pieces[slot];
	for (size_t done = 0, count; done < piece->requests.count; done += count) {
		const struct request *group = piece->requests.items + done;
		count = MIN_OF(piece->requests.count - done, (size_t)PREFETCH_GROUP);
		uint64_t addresses[PREFETCH_GROUP];
		for (size_t i = 0; i < count; i++)
			addresses[i] = group[i].query.address;
		prefetch_answers(job->resolver, &piece->writer, addresses, count);
		for (size_t i = 0; i < count; i++)
			TRY(answer(job, piece, &group[i]));
	}
	piece->requests.count = piece->quotes.count = 0;
	return NULL;
}

static struct ilmap_error *write_piece(void *context, unsigned slot)
{
	struct job *job = context;
	struct piece *piece = &job->pieces[slot];
	if (!job->totals.ambiguous)
		job->totals.first_ambiguous = piece->first_ambiguous;
	job->totals.ambiguous += piece->ambiguous;
	piece->ambiguous = 0;
	return writer_flush(&piece->writer.out, job->output_fd);
}

static void piece_deinit(struct piece *piece)
{
	array_deinit(&piece->requests);
	array_deinit(&piece->quotes);
	writer_deinit(&piece->writer.out);
	writer_deinit(&piece->writer.scratch);
	arena_deinit(&piece->writer.arena);
}

static struct ilmap_error *run_job(struct job *job, const struct ilmap *map,
				   struct ilmap_error *(*take)(void *, unsigned, bool *),
				   struct ilmap_answer_totals *ret)
{
	CLEANUP(freep) void *versions = calloc(ilmap_version_count(map) + 1, sizeof(void *));
	if (!versions)
		return error_no_memory();
	for (size_t i = 0; i < COUNT_OF(job->pieces); i++)
		job->pieces[i].writer.versions = versions;
	struct ilmap_error *err = pipeline_run(&(struct pipeline){
		.take = take,
		.work = answer_piece,
		.commit = write_piece,
		.context = job,
		.threads = job->options.threads,
		.solo_pieces = SOLO_PIECES,
	});
	for (size_t i = 0; i < COUNT_OF(job->pieces); i++)
		piece_deinit(&job->pieces[i]);
	line_reader_deinit(&job->lines);
	*ret = job->totals;
	return err;
}

struct ilmap_error *ilmap_answer_queries(const struct ilmap *map, struct ilmap_resolver *resolver,
					 const struct ilmap_answer_options *options,
					 const struct ilmap_query *queries, size_t count, int output_fd,
					 struct ilmap_answer_totals *ret)
{
	struct job job = {
		.resolver = resolver,
		.options = OPTIONS_FROM(struct ilmap_answer_options, options),
		.output_fd = output_fd,
		.queries = queries,
		.query_count = count,
	};
	return run_job(&job, map, take_queries, ret);
}

struct ilmap_error *ilmap_answer_lines(const struct ilmap *map, struct ilmap_resolver *resolver,
				       const struct ilmap_answer_options *options, int input_fd, int output_fd,
				       struct ilmap_answer_totals *ret)
{
	struct job job = {
		.resolver = resolver,
		.options = OPTIONS_FROM(struct ilmap_answer_options, options),
		.output_fd = output_fd,
		.lines = {.fd = input_fd},
	};
	return run_job(&job, map, take_lines, ret);
}
