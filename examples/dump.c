// dump < TRACE: writes every table as JSON.
#include <stdio.h>
#include <unistd.h>

#include <ilmap/ilmap.h>

int main(void)
{
	struct ilmap *map = NULL;
	struct ilmap_error *err = ilmap_open_fd(STDIN_FILENO, NULL, &map);
	if (!err)
		err = ilmap_dump(map, NULL, STDOUT_FILENO);
	ilmap_close(map);
	if (!err)
		return 0;

	char message[512];
	ilmap_escape(ilmap_error_message(err), message, sizeof(message));
	fprintf(stderr, "%s\n", message);
	ilmap_error_destroy(err);
	return 1;
}
