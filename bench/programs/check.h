// The benchmark's programs end at the first error.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include <ilmap/ilmap.h>

static inline void check(struct ilmap_error *err)
{
	if (err) {
		(void)fprintf(stderr, "%s\n", ilmap_error_message(err));
		exit(1);
	}
}
