#include "consumer/collect/socket.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
	PROMPT_MS = 1000
};

static int socket_open(const char *path, bool listening)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	size_t size = strlen(path) + 1;
	if (size > sizeof(address.sun_path)) {
		errno = ENAMETOOLONG;
		return -1;
	}
	memcpy(address.sun_path, path, size);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0)
		return -1;
	const struct sockaddr *generic = (const struct sockaddr *)&address;
	if (listening ? bind(fd, generic, sizeof(address)) || listen(fd, SOMAXCONN)
		      : connect(fd, generic, sizeof(address))) {
		int number = errno;
		close(fd);
		errno = number;
		return -1;
	}
	return fd;
}

int socket_connect(const char *path)
{
	return socket_open(path, false);
}

int socket_listen(const char *path)
{
	return socket_open(path, true);
}

bool socket_send(int fd, const void *bytes, size_t size)
{
	return send(fd, bytes, size, MSG_NOSIGNAL) == (ssize_t)size;
}

static bool readable_within(int fd, int timeout_ms)
{
	struct pollfd wanted = {.fd = fd, .events = POLLIN};
	return TEMP_FAILURE_RETRY(poll(&wanted, 1, timeout_ms)) > 0;
}

bool socket_receive_prompt(int fd, void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count =
			readable_within(fd, PROMPT_MS) ? read(fd, (char *)bytes + done, size - done) : 0;
		if (count <= 0)
			return false;
		done += (size_t)count;
	}
	return true;
}

bool socket_readable(int fd)
{
	return readable_within(fd, 0);
}

pid_t socket_peer(int fd)
{
	struct ucred peer = {0};
	socklen_t size = sizeof(peer);
	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) ? 0 : peer.pid;
}
