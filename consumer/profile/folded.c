// One line for each stack: frames from the root, joined by semicolons, then a space and the weight.
#include "consumer/profile/ordered.h"

struct piece_of_line {
	size_t start, size;
};

// Appends the label, escaped, and the separator.
static void write_label(struct writer *w, struct writer *scratch, const char *label)
{
	scratch->bytes.count = 0;
	write_escaped(scratch, label);
	write_bytes(scratch, "", 1);
	w->failed |= scratch->failed;
	for (const char *text = w->failed ? "" : (const char *)scratch->bytes.items; *text;) {
		size_t plain = strcspn(text, ";");
		write_bytes(w, text, plain);
		write_text(w, text[plain] ? "\\x3b" : "");
		text += plain + (text[plain] != '\0');
	}
	write_text(w, ";");
}

struct ilmap_error *write_folded(const struct report *report, int fd)
{
	CLEANUP(ordered_deinit) struct ordered ordered = {0};
	TRY(ordered_init(&ordered, report));
	CLEANUP(writer_deinit) struct writer labels = {0};
	CLEANUP(writer_deinit) struct writer w = {0};
	struct piece_of_line *pieces = ARENA_NEW(&ordered.arena, struct piece_of_line, ordered.label_count);
	for (size_t i = 0; pieces && i < ordered.label_count; i++) {
		pieces[i].start = labels.bytes.count;
		write_label(&labels, &w, ordered.labels[i]);
		pieces[i].size = labels.bytes.count - pieces[i].start;
	}
	if (!pieces || labels.failed || !labels.bytes.items)
		return error_no_memory();
	w.bytes.count = 0;
	for (size_t i = 0; i < ordered.stack_count; i++) {
		struct stack stack = ordered.stacks[i].stack;
		for (size_t depth = 0; depth < stack.depth; depth++) {
			struct piece_of_line piece = pieces[ordered.label_of[stack.frames[depth]]];
			bool last = depth + 1 == stack.depth;
			write_bytes(&w, labels.bytes.items + piece.start, piece.size - last);
		}
		write_text(&w, " ");
		write_unsigned(&w, ordered.stacks[i].weight);
		write_text(&w, "\n");
		TRY(writer_drain(&w, fd));
	}
	return writer_flush(&w, fd);
}
