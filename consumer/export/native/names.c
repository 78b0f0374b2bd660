#include "consumer/export/native/names.h"

#include <ilmap/answers.h>

#include "base/text.h"

enum {
	ESCAPE_ROOM = 256,
	TOKEN_DIGITS = 8,
};

void write_symbol_text(struct writer *out, const char *text)
{
	for (char *room; *text && (room = writer_room(out, ESCAPE_ROOM));) {
		text = ilmap_escape(text, room, ESCAPE_ROOM);
		writer_advance(out, room + strlen(room));
	}
}

void write_inlined_name(struct writer *out, const struct ilmap_frame *frame)
{
	if (frame->type && *frame->type) {
		write_symbol_text(out, frame->type);
		write_text(out, ".");
	}
	if (frame->name && *frame->name) {
		write_symbol_text(out, frame->name);
	} else if (frame->token) {
		if (frame->module && frame->module->path) {
			write_symbol_text(out, path_base_name(frame->module->path));
			write_text(out, "!");
		}
		write_text(out, "0x");
		write_hex(out, frame->token, TOKEN_DIGITS);
	} else {
		write_text(out, "[unnamed]");
	}
}

void write_symbol_name(struct writer *out, const struct ilmap_version *version)
{
	if (!version) {
		write_text(out, "[code not in the trace]");
		return;
	}
	write_inlined_name(out, &(struct ilmap_frame){.type = version->type,
						      .name = version->name,
						      .module = version->module,
						      .token = version->token});
	bool is_late = version->index == ILMAP_NONE && version->kind == ILMAP_KIND_JIT;
	const char *tier = is_late ? "not in the trace" : ilmap_tier_name(version->tier);
	write_text(out, " [");
	write_text(out, tier ? tier : ilmap_kind_name(version->kind));
	write_text(out, version->flags & ILMAP_VERSION_COLD ? ", cold]" : "]");
}
