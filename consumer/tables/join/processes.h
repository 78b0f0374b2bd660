// Processes: the lifetimes of a pid, their runtimes, and how far a rundown got.
#pragma once

#include "consumer/tables/join/state.h"

// Gives the process that a record belongs to, and lists it. NULL means no memory.
struct process_record *process_of(struct join *join, const struct record *record);

struct ilmap_error *process_system_event(struct join *join, const struct record *record);
struct ilmap_error *process_runtime_information(struct join *join, const struct event *event);
struct ilmap_error *process_information(struct join *join, const struct event *event);

// For each method event of a rundown, and for its begin and complete events.
void process_rundown_event(const struct event *event, enum clr_event kind);
void process_loss(struct join *join, const struct record *loss);

// Fills in what the container knows and no event said.
void processes_publish(struct join *join);
void processes_deinit(struct join *join);
