#include "cli/interrupt.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <unistd.h>

// No command has more outputs.
enum {
	MAX_DOOMED_PATHS = 2
};

static const char *_Atomic doomed_paths[MAX_DOOMED_PATHS];
static atomic_bool deferring;
static atomic_int noted_signal;

static void die_of(int number)
{
	for (size_t i = 0; i < MAX_DOOMED_PATHS; i++) {
		const char *path = doomed_paths[i];
		if (path)
			unlink(path);
	}
	signal(number, SIG_DFL);
	raise(number);
}

// A terminal and `timeout` both signal a whole group as well as the process, so a repeat forces nothing.
static void on_signal(int number)
{
	if (deferring && number != SIGPIPE)
		noted_signal = number;
	else
		die_of(number);
}

static void catch_signals(void)
{
	static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++) {
		struct sigaction before;
		// What `nohup` or a shell has set to be ignored stays so.
		if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
			sigaction(numbers[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
	}
}

static void replace_doomed(const char *old_path, const char *new_path)
{
	for (size_t i = 0; i < MAX_DOOMED_PATHS; i++) {
		if (doomed_paths[i] == old_path) {
			doomed_paths[i] = new_path;
			return;
		}
	}
}

void interrupt_removes(const char *path)
{
	replace_doomed(NULL, path);
	catch_signals();
}

void interrupt_spares(const char *path)
{
	replace_doomed(path, NULL);
}

void interrupt_defer(void)
{
	deferring = true;
	catch_signals();
}

bool interrupt_noted(void)
{
	return noted_signal;
}

void interrupt_resume(bool obey)
{
	deferring = false;
	int number = atomic_exchange(&noted_signal, 0);
	if (number && obey)
		die_of(number);
}
