// Unix sockets. Nothing here allocates or takes a lock, so a forked child may call it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

// These give a descriptor, or -1 and errno.
int socket_connect(const char *path);
int socket_listen(const char *path);

// For a message that fits the socket's buffer. Raises no SIGPIPE.
bool socket_send(int fd, const void *bytes, size_t size);
// For bytes that the peer sends at once: waits a second at most.
bool socket_receive_prompt(int fd, void *bytes, size_t size);
bool socket_readable(int fd);
// 0 if the peer is outside this pid namespace.
pid_t socket_peer(int fd);
