#include "cli/progress.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
	QUIET_MS = 400,
	REDRAW_MS = 100,
	BAR_WIDTH = 30,
};

static struct {
	const char *activity;
	int64_t next_ms; // 0 until the first activity, so the quiet time counts from that.
	bool shown;
} bar;

static int64_t now_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void draw(__attribute__((unused)) void *context, uint64_t done, uint64_t total)
{
	if (now_ms() < bar.next_ms)
		return;
	bar.next_ms = now_ms() + REDRAW_MS;
	bar.shown = true;
	if (!total) {
		fprintf(stderr, "\r%s %.1f MB\033[K", bar.activity, (double)done / 1e6);
		return;
	}
	double share = done < total ? (double)done / (double)total : 1;
	char cells[BAR_WIDTH + 1] = "";
	for (int i = 0; i < BAR_WIDTH; i++)
		cells[i] = i < share * BAR_WIDTH ? '#' : '-';
	fprintf(stderr, "\r%s [%s] %3.0f%%\033[K", bar.activity, cells, share * 100);
}

struct ilmap_monitor progress_begin(const struct invocation *invocation, const char *activity)
{
	bar.activity = activity;
	if (!bar.next_ms)
		bar.next_ms = now_ms() + QUIET_MS;
	bool wanted = isatty(STDERR_FILENO) && !option_given(invocation, "quiet");
	return (struct ilmap_monitor){.progress = wanted ? draw : NULL};
}

void progress_end(void)
{
	if (bar.shown)
		fputs("\r\033[K", stderr);
	bar.shown = false;
}
