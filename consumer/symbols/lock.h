// A scope guard for any struct that has a mutex called `lock`.
#pragma once

#include <pthread.h>

#include "base/macros.h"

static inline void unlockp(pthread_mutex_t **lock)
{
	pthread_mutex_unlock(*lock);
}

#define HOLD_LOCK(owner)                                                                                       \
	CLEANUP(unlockp) UNUSED pthread_mutex_t *held_ = (pthread_mutex_lock(&(owner)->lock), &(owner)->lock)
