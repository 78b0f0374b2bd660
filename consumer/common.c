#include <ilmap/common.h>

#include "base/error.h"

#define SAME_CODE(name) _Static_assert((int)ERROR_##name == (int)ILMAP_ERROR_##name, #name)
SAME_CODE(NO_MEMORY);
SAME_CODE(SYSTEM);
SAME_CODE(FORMAT);
SAME_CODE(UNSUPPORTED);
SAME_CODE(LIMIT);
SAME_CODE(ARGUMENT);
SAME_CODE(AMBIGUOUS);
SAME_CODE(CANCELLED);

enum ilmap_error_code ilmap_error_code(const struct ilmap_error *err)
{
	return (enum ilmap_error_code)err->code;
}

int ilmap_error_errno(const struct ilmap_error *err)
{
	return err->system_errno;
}

const char *ilmap_error_message(const struct ilmap_error *err)
{
	return err->message;
}

void ilmap_error_destroy(struct ilmap_error *err)
{
	error_destroy(err);
}

const char *ilmap_release(void)
{
	return ILMAP_RELEASE;
}
