#ifndef ILMAP_COLLECT_H
#define ILMAP_COLLECT_H

#include <ilmap/resolve.h>

#endif
