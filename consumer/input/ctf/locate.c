#include "consumer/input/ctf/locate.h"

#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/macros.h"

// Gives the name of the loaded object that holds this code: empty for the program itself.
static int find_own_object(struct dl_phdr_info *object, UNUSED size_t size, void *name)
{
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		if ((uintptr_t)find_own_object - object->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
			*(const char **)name = object->dlpi_name;
			return 1;
		}
	}
	return 0;
}

// An installed tree can be moved, so the worker is sought from the command or the shared library. A program
// that has the library linked in may lie anywhere, and gets the path that was configured.
const char *locate_worker(char buffer[PATH_MAX])
{
	const char *library = "";
	dl_iterate_phdr(find_own_object, &library);
	struct stat own, worker;
	if (!realpath(*library ? library : "/proc/self/exe", buffer) || stat(buffer, &own))
		return ILMAP_WORKER_INSTALLED;
	char *name = strrchr(buffer, '/') + 1;
	// NOLINTNEXTLINE(bugprone-branch-clone): the two differ where libraries lie a level deeper.
	const char *relative = *library ? ILMAP_WORKER_FROM_LIBRARY : ILMAP_WORKER_FROM_COMMAND;
	snprintf(name, PATH_MAX - (size_t)(name - buffer), "%s", relative);
	// Beside a program in /tmp/x, anyone could have put a /tmp/libexec.
	if (stat(buffer, &worker) || (worker.st_uid && worker.st_uid != own.st_uid))
		return ILMAP_WORKER_INSTALLED;
	return buffer;
}
