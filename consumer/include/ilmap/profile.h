#ifndef ILMAP_PROFILE_H
#define ILMAP_PROFILE_H

#include <ilmap/resolve.h>

#endif
