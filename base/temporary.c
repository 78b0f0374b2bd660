#include "base/temporary.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

const char *temporary_folder(void)
{
	const char *folder = secure_getenv("TMPDIR");
	return folder && *folder ? folder : P_tmpdir;
}

// Not every file system has O_TMPFILE.
struct ilmap_error *temporary_file_create(int *fd)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/ilmap-XXXXXX", temporary_folder());
	if ((*fd = mkostemp(path, O_CLOEXEC)) < 0)
		return error_from_errno("cannot make a file in %s", temporary_folder());
	unlink(path);
	return NULL;
}
