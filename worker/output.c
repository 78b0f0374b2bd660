#include "worker/output.h"

#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
	FLUSH_SIZE = 256 * KIB,
	REASON_LIMIT = 1024,
};

static struct writer current;
static size_t payload_start;

// Fixed, so that a signal handler can trust it.
static uint8_t whole[FLUSH_SIZE];
static atomic_size_t whole_size;

// Any signal is held back meanwhile, so that no byte is written twice.
static void flush_with(const void *bytes, size_t size)
{
	sigset_t all, before;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	if (write_fully(STDOUT_FILENO, whole, atomic_exchange(&whole_size, 0)) ||
	    write_fully(STDOUT_FILENO, bytes, size))
		_exit(EXIT_FAILURE);
	sigprocmask(SIG_SETMASK, &before, NULL);
}

void output_flush(void)
{
	flush_with(NULL, 0);
}

static void flush_and_die(int number)
{
	UNUSED ssize_t written = write(STDOUT_FILENO, whole, atomic_exchange(&whole_size, 0));
	raise(number);
}

void output_init(void)
{
	static const int fatal[] = {SIGSEGV, SIGBUS, SIGABRT, SIGTRAP, SIGFPE, SIGXCPU, SIGTERM};
	struct sigaction action = {.sa_handler = flush_and_die, .sa_flags = (int)SA_RESETHAND};
	sigfillset(&action.sa_mask);
	for (size_t i = 0; i < COUNT_OF(fatal); i++)
		sigaction(fatal[i], &action, NULL);
}

struct writer *output_begin(const struct wire_message *message)
{
	current.bytes.count = 0;
	payload_start = wire_begin(&current, message);
	return &current;
}

void output_end(void)
{
	wire_end(&current, payload_start);
	if (current.failed)
		abort();
	size_t used = atomic_load_explicit(&whole_size, memory_order_relaxed), size = current.bytes.count;
	if (size > sizeof(whole) - used) {
		flush_with(current.bytes.items, size);
		return;
	}
	memcpy(whole + used, current.bytes.items, size);
	atomic_store_explicit(&whole_size, used + size, memory_order_release);
}

void output_exit(enum wire_kind kind, const char *format, ...)
{
	char reason[REASON_LIMIT];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	write_text(output_begin(&(struct wire_message){.kind = (uint8_t)kind}), reason);
	output_end();
	output_flush();
	// Tearing down libbabeltrace2's objects would only take time.
	_exit(EXIT_SUCCESS);
}
