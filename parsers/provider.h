// The providers that ilmap knows, by either of their identities.
#pragma once

#include "parsers/records.h"

enum {
	GUID_SIZE = 16
};

// The GUID is laid out as Windows does: u32, u16, u16, then eight bytes.
enum provider provider_from_guid(const uint8_t *guid);
