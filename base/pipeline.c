#include "base/pipeline.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>

// A turn usually comes sooner than a sleeping thread would wake.
enum {
	YIELDS_BEFORE_SLEEP = 400
};

struct run {
	const struct pipeline *pipeline;
	pthread_mutex_t taking;
	uint64_t taken;
	bool all_taken;
	pthread_mutex_t waiting;
	pthread_cond_t turn_passed;
	_Atomic uint64_t committed;
	atomic_bool failed;
	struct ilmap_error *err; // Belongs to whoever has the turn to commit.
};

struct worker {
	struct run *run;
	unsigned number;
	pthread_t thread;
};

unsigned pipeline_workers(unsigned threads)
{
	cpu_set_t cores;
	if (!threads)
		threads = sched_getaffinity(0, sizeof(cores), &cores) ? PIPELINE_MAX_WORKERS
								      : (unsigned)CPU_COUNT(&cores);
	return MIN_OF(threads, (unsigned)PIPELINE_MAX_WORKERS);
}

static void lock_soon(pthread_mutex_t *mutex)
{
	for (int i = 0; i < YIELDS_BEFORE_SLEEP; i++) {
		if (pthread_mutex_trylock(mutex) == 0)
			return;
		sched_yield();
	}
	pthread_mutex_lock(mutex);
}

static void await_turn(struct run *run, uint64_t piece)
{
	for (int i = 0; i < YIELDS_BEFORE_SLEEP; i++) {
		if (run->committed == piece)
			return;
		sched_yield();
	}
	pthread_mutex_lock(&run->waiting);
	while (run->committed != piece)
		pthread_cond_wait(&run->turn_passed, &run->waiting);
	pthread_mutex_unlock(&run->waiting);
}

static void pass_turn(struct run *run)
{
	pthread_mutex_lock(&run->waiting);
	run->committed++;
	pthread_cond_broadcast(&run->turn_passed);
	pthread_mutex_unlock(&run->waiting);
}

// False when no piece follows this one.
static bool do_piece(struct run *run, unsigned worker)
{
	const struct pipeline *pipeline = run->pipeline;
	lock_soon(&run->taking);
	if (run->all_taken || run->failed) {
		pthread_mutex_unlock(&run->taking);
		return false;
	}
	uint64_t piece = run->taken++;
	bool last = false;
	CLEANUP(error_destroyp) struct ilmap_error *err = pipeline->take(pipeline->context, worker, &last);
	last = run->all_taken = last || err;
	pthread_mutex_unlock(&run->taking);

	if (!err)
		err = pipeline->work(pipeline->context, worker);

	await_turn(run, piece);
	if (!run->err) {
		run->err = err ? TAKE(err) : pipeline->commit(pipeline->context, worker);
		run->failed = run->err != NULL;
	}
	pass_turn(run);
	return !last;
}

static void *work_to_the_end(void *argument)
{
	struct worker *worker = argument;
	while (do_piece(worker->run, worker->number))
		;
	return NULL;
}

// Gives the number of workers, the caller included. A thread that cannot start only makes the job slower.
static unsigned start_threads(struct run *run, struct worker *workers)
{
	// Signals belong to the program's own threads, but for the one that a write to a closed pipe raises.
	sigset_t blocked, before;
	sigfillset(&blocked);
	sigdelset(&blocked, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &blocked, &before);
	unsigned count = 1;
	for (unsigned wanted = pipeline_workers(run->pipeline->threads); count < wanted; count++) {
		workers[count] = (struct worker){.run = run, .number = count};
		if (pthread_create(&workers[count].thread, NULL, work_to_the_end, &workers[count]))
			break;
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return count;
}

struct ilmap_error *pipeline_run(const struct pipeline *pipeline)
{
	struct run run = {
		.pipeline = pipeline,
		.taking = PTHREAD_MUTEX_INITIALIZER,
		.waiting = PTHREAD_MUTEX_INITIALIZER,
		.turn_passed = PTHREAD_COND_INITIALIZER,
	};
	for (unsigned i = 0; i < pipeline->solo_pieces; i++) {
		if (!do_piece(&run, 0))
			return run.err;
	}
	struct worker workers[PIPELINE_MAX_WORKERS] = {{.run = &run}};
	unsigned count = start_threads(&run, workers);
	work_to_the_end(&workers[0]);
	for (unsigned i = 1; i < count; i++)
		pthread_join(workers[i].thread, NULL);
	return run.err;
}
