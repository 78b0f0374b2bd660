// The payloads of CoreCLR's events (parsers/clr/events.h), made from what Mono knows.
#pragma once

#include <mono/metadata/appdomain.h>
#include <mono/metadata/class.h>

#include "base/writer.h"

void write_runtime_payload(struct writer *out);
void write_module_payload(struct writer *out, MonoImage *image);
// For both the load and the unload.
void write_method_payload(struct writer *out, MonoJitInfo *code);
// Writes nothing if Mono has no table for this very code, or if the event cannot hold it.
void write_map_payload(struct writer *out, MonoJitInfo *code, MonoDomain *domain);
