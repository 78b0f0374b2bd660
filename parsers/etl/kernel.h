// What the kernel's events tell of processes and of the machine.
#pragma once

#include "base/arena.h"
#include "parsers/etl/sift.h"

// Makes a PROVIDER_SYSTEM record, without its time, whose payload is in the arena. Its pid is RECORD_NO_PID if
// the event is too short.
struct ilmap_error *etl_process_translate(const struct etl_event *event, struct arena *arena,
					  struct record *ret);

// As in struct trace_facts, from an ETL_EVENT_CPU_CONFIGURATION. NULL also for ARM64, which runs x86 and x64
// processes too.
const char *etl_machine_arch(const struct etl_event *event);
