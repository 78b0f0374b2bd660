#include "cli/interrupt.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <unistd.h>

static const char *_Atomic doomed_path;
static atomic_bool deferring;
static atomic_int noted_signal;

static void die_of(int number)
{
	const char *path = doomed_path;
	if (path)
		unlink(path);
	signal(number, SIG_DFL);
	raise(number);
}

// A terminal and `timeout` both signal a whole group as well as the process, so a repeat forces nothing.
static void on_signal(int number)
{
	if (deferring)
		noted_signal = number;
	else
		die_of(number);
}

static void catch_signals(void)
{
	static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++) {
		struct sigaction before;
		// What `nohup` or a shell has set to be ignored stays so.
		if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
			sigaction(numbers[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
	}
}

void interrupt_removes(const char *path)
{
	doomed_path = path;
	catch_signals();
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
