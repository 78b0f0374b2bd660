// Guards against a heap overflow in the live reader of libbabeltrace2, up to 2.0.5 at least.
//
// It keeps the length of each sequence field in an array, which it sizes when a stream starts and never grows
// (upstream commit 839df1da8 does). But a live session declares more events whenever a process brings them, and
// each packed event has a sequence.
#pragma once

// From now on, each such array gets spare room.
void stored_values_reserve(void);
