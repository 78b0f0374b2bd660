// Turns the streams of a target's sessions into files that each stand alone.
//
// A rotation opens the next file and asks for a rundown. Until that is whole, live events go to both files.
// Then the old file is cut back to where the new one began; if the rundown fails, the new file is dropped
// instead. So whenever the target dies, the last file knows all the code in it.
#pragma once

#include <ilmap/collect.h>

#include "base/error.h"

enum session_kind {
	SESSION_LIVE,
	SESSION_RUNDOWN,
	SESSION_KINDS,
};

struct recording;

// Makes sure that the output can be written, but replaces nothing until a stream starts.
// The recording is to be destroyed after an error too.
struct ilmap_error *recording_create(const struct ilmap_collect_options *options, struct recording **ret);
void recording_destroy(struct recording *recording);

// `ended` is set when the stream's end tag has come.
struct ilmap_error *recording_feed(struct recording *recording, enum session_kind kind, const uint8_t *bytes,
				   size_t size, bool *ended);
// No more bytes of this session come, whether or not any did.
struct ilmap_error *recording_end_session(struct recording *recording, enum session_kind kind);

// Before any bytes: the target was running already, so the first file needs a rundown too.
void recording_joined_late(struct recording *recording);
// True from when a file awaits a rundown until that session is ended.
bool recording_wants_rundown(const struct recording *recording);
bool recording_started(const struct recording *recording);
