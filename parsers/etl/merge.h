// Merges the runs of all CPUs and files of a recording into time order, and gives their records to a sink.
#pragma once

#include "parsers/etl/sift.h"

struct etl_merge;

// The sink's facts must have the clock by now. NULL means no memory.
struct etl_merge *etl_merge_create(struct record_sink *sink, size_t file_count);
void etl_merge_destroy(struct etl_merge *merge);

// Takes the run over, even when it fails. Events of one tick keep the order in which a file's runs were added.
struct ilmap_error *etl_merge_add(struct etl_merge *merge, struct etl_run *run, uint32_t file);
// Passes on the events before `ticks`, which no run that is added later should have.
struct ilmap_error *etl_merge_advance(struct etl_merge *merge, uint64_t ticks);
struct ilmap_error *etl_merge_finish(struct etl_merge *merge);
