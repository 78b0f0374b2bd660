// A trace on disk that any reader opens at any moment. Until it is complete it ends in the end tag, without
// which TraceEvent fails, and then a mark that tells ilmap that it was cut; each write replaces those two.
#pragma once

#include "base/writer.h"

struct trace_file {
	int fd;	       // -1 when closed.
	char *path;    // NULL for the caller's descriptor.
	uint64_t size; // Without the ending.
	bool regular, created;
};

// Replaces nothing yet.
struct ilmap_error *trace_file_open(struct trace_file *file, const char *path);
// Creates the next numbered file for the path, past every one that exists.
struct ilmap_error *trace_file_create_numbered(struct trace_file *file, const char *path);
struct ilmap_error *trace_file_adopt(struct trace_file *file, int fd);

// Before the first bytes. An unfinished trace in the file is that of a crash, and is moved to a numbered name,
// which `*kept` gives for the caller to free.
struct ilmap_error *trace_file_make_room(struct trace_file *file, char **kept);
// Takes all that has gathered in the writer.
struct ilmap_error *trace_file_append(struct trace_file *file, struct writer *w);
// Ends the trace after `size` bytes. Only a regular file can become shorter.
struct ilmap_error *trace_file_finish(struct trace_file *file, uint64_t size, bool complete);
// Also removes a file that was created and stayed empty.
void trace_file_close(struct trace_file *file);
