#ifndef ILMAP_EXPORT_H
#define ILMAP_EXPORT_H

#include <ilmap/resolve.h>

#endif
