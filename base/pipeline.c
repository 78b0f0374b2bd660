#include "base/pipeline.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>

enum {
	// Something to do usually comes sooner than a sleeping thread would wake.
	YIELDS_BEFORE_SLEEP = 400,
	PIECES_AHEAD = 2,
	// The steps need little, and sixteen stacks of the usual size would matter under a cap on address
	// space.
	STACK_SIZE = 512 * KIB,
};

struct piece_state {
	unsigned slot;
	bool ready;
	struct ilmap_error *err;
};

// All but `pipeline` is under the lock, which is never held during a step.
struct run {
	const struct pipeline *pipeline;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	_Atomic uint64_t changes;
	uint64_t taken, committed;
	bool taking, committing, all_taken;
	unsigned free_slots;			   // A bit for each.
	struct piece_state pieces[PIPELINE_SLOTS]; // By number, modulo the size.
	struct ilmap_error *err;
};

unsigned pipeline_threads(unsigned threads)
{
	cpu_set_t cores;
	if (!threads)
		threads = sched_getaffinity(0, sizeof(cores), &cores) ? PIPELINE_SLOTS
								      : (unsigned)CPU_COUNT(&cores);
	return MIN_OF(threads, (unsigned)PIPELINE_SLOTS);
}

static void note_change(struct run *run)
{
	run->changes++;
	pthread_cond_broadcast(&run->changed);
}

static void await_change(struct run *run)
{
	uint64_t seen = run->changes;
	pthread_mutex_unlock(&run->lock);
	for (int i = 0; i < YIELDS_BEFORE_SLEEP && run->changes == seen; i++)
		sched_yield();
	pthread_mutex_lock(&run->lock);
	while (run->changes == seen)
		pthread_cond_wait(&run->changed, &run->lock);
}

static void commit_next(struct run *run)
{
	struct piece_state piece = run->pieces[run->committed % PIPELINE_SLOTS];
	bool failed = run->err;
	run->committing = true;
	pthread_mutex_unlock(&run->lock);
	if (!piece.err && !failed)
		piece.err = run->pipeline->commit(run->pipeline->context, piece.slot);
	pthread_mutex_lock(&run->lock);
	if (failed)
		error_destroy(piece.err);
	else
		run->err = piece.err;
	run->all_taken |= run->err != NULL;
	run->pieces[run->committed++ % PIPELINE_SLOTS].ready = false;
	run->free_slots |= 1U << piece.slot;
	run->committing = false;
	note_change(run);
}

// A thread's last slot is the one that is still in its cache.
static void take_and_work(struct run *run, unsigned *slot)
{
	const struct pipeline *pipeline = run->pipeline;
	if (!(run->free_slots & 1U << *slot))
		*slot = (unsigned)__builtin_ctz(run->free_slots);
	run->free_slots &= ~(1U << *slot);
	struct piece_state *piece = &run->pieces[run->taken++ % PIPELINE_SLOTS];
	run->taking = true;
	pthread_mutex_unlock(&run->lock);
	bool last = false;
	struct ilmap_error *err = pipeline->take(pipeline->context, *slot, &last);
	pthread_mutex_lock(&run->lock);
	run->taking = false;
	run->all_taken |= last || err;
	note_change(run);
	pthread_mutex_unlock(&run->lock);
	if (!err)
		err = pipeline->work(pipeline->context, *slot);
	pthread_mutex_lock(&run->lock);
	*piece = (struct piece_state){.slot = *slot, .ready = true, .err = err};
	note_change(run);
}

// Returns when all is done, or `limit` pieces are.
static void serve(struct run *run, bool may_commit, uint64_t limit)
{
	unsigned slot = 0;
	pthread_mutex_lock(&run->lock);
	while (run->committed < limit && (!run->all_taken || (may_commit && run->committed < run->taken))) {
		if (may_commit && !run->committing && run->pieces[run->committed % PIPELINE_SLOTS].ready)
			commit_next(run);
		else if (!run->taking && !run->all_taken && run->free_slots)
			take_and_work(run, &slot);
		else
			await_change(run);
	}
	pthread_mutex_unlock(&run->lock);
}

static void *serve_to_the_end(void *context)
{
	struct run *run = context;
	serve(run, !run->pipeline->caller_commits, UINT64_MAX);
	return NULL;
}

// Gives the number started. A thread that cannot start only makes the job slower.
static unsigned start_threads(struct run *run, pthread_t *threads, unsigned wanted)
{
	// Signals belong to the program's own threads, but for the one that a write to a closed pipe raises.
	sigset_t blocked, before;
	sigfillset(&blocked);
	sigdelset(&blocked, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &blocked, &before);
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	unsigned count = 0;
	while (count < wanted && pthread_create(&threads[count], &attributes, serve_to_the_end, run) == 0)
		count++;
	pthread_attr_destroy(&attributes);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return count;
}

struct ilmap_error *pipeline_run(const struct pipeline *pipeline)
{
	unsigned wanted = pipeline_threads(pipeline->threads);
	struct run run = {
		.pipeline = pipeline,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.free_slots = (1U << MIN_OF(wanted + PIECES_AHEAD, (unsigned)PIPELINE_SLOTS)) - 1,
	};
	serve(&run, true, pipeline->solo_pieces);
	pthread_t threads[PIPELINE_SLOTS];
	unsigned count = run.all_taken ? 0 : start_threads(&run, threads, wanted - 1);
	serve(&run, true, UINT64_MAX);
	for (unsigned i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return run.err;
}
