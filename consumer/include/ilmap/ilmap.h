// libilmap reads a .NET trace and gives each piece of native code its range, lifetime and exact IL table.
//
// The library has no global state, and never prints, exits or handles signals. A struct that the library owns
// may gain fields at its end. An options struct starts with its own size, and zero is every field's default;
// NULL stands for all the defaults. Strings from a trace are valid UTF-8, but may hold control characters.
#ifndef ILMAP_ILMAP_H
#define ILMAP_ILMAP_H

#include <ilmap/answers.h>
#include <ilmap/collect.h>
#include <ilmap/common.h>
#include <ilmap/export.h>
#include <ilmap/json.h>
#include <ilmap/lookup.h>
#include <ilmap/open.h>
#include <ilmap/precompiled.h>
#include <ilmap/profile.h>
#include <ilmap/resolve.h>
#include <ilmap/stream.h>
#include <ilmap/symbolicate.h>
#include <ilmap/symbols.h>
#include <ilmap/tables.h>

#endif
