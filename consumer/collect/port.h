// A diagnostic port: a socket to which runtimes connect, and connect again after each command. A runtime waits
// at its start until it is resumed. Nothing here allocates or takes a lock, so a forked child may call it.
#pragma once

#include "parsers/ipc/message.h"

enum {
	PORT_MAX_BYSTANDERS = 512
};

struct port {
	int fd;
	// Runtimes that were resumed unrecorded. Their next connection is held, or they would call forever.
	struct bystander {
		uint8_t cookie[IPC_COOKIE_SIZE];
		int fd;
	} bystanders[PORT_MAX_BYSTANDERS];
	size_t bystander_count; // Of all so far; a new one takes the slot of the oldest.
};

// Gives the connection of a runtime, or -1 if none is waiting.
int port_accept(const struct port *port, struct ipc_advertise *ret);
// Takes the connection, and lets its runtime run. True the first time for each runtime.
bool port_release(struct port *port, int fd, const struct ipc_advertise *runtime);
void port_release_waiting(struct port *port);
void port_close(struct port *port);
