#include "consumer/collect/port.h"

#include <sys/socket.h>

#include "consumer/collect/socket.h"

int port_accept(const struct port *port, struct ipc_advertise *ret)
{
	for (int fd; (fd = accept4(port->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0; close(fd)) {
		uint8_t bytes[IPC_ADVERTISE_SIZE];
		if (socket_receive_prompt(fd, bytes, sizeof(bytes)) &&
		    ipc_decode_advertise(bytes, sizeof(bytes), ret))
			return fd;
	}
	return -1;
}

static size_t slots_in_use(const struct port *port)
{
	return MIN_OF(port->bystander_count, (size_t)PORT_MAX_BYSTANDERS);
}

static void hold(struct bystander *bystander, int fd)
{
	closep(&bystander->fd);
	bystander->fd = fd;
}

bool port_release(struct port *port, int fd, const struct ipc_advertise *runtime)
{
	for (size_t i = 0; i < slots_in_use(port); i++) {
		struct bystander *bystander = &port->bystanders[i];
		if (memcmp(bystander->cookie, runtime->cookie, IPC_COOKIE_SIZE) == 0) {
			hold(bystander, fd);
			return false;
		}
		// A held connection becomes readable only when its runtime has gone.
		if (bystander->fd >= 0 && socket_readable(bystander->fd))
			hold(bystander, -1);
	}
	uint8_t message[IPC_HEADER_SIZE];
	ipc_encode_resume(message);
	// A runtime drops a command whose sender has hung up, so await the reply.
	bool resumed = socket_send(fd, message, sizeof(message)) &&
		       socket_receive_prompt(fd, message, sizeof(message));
	close(fd);
	if (!resumed)
		return false;
	struct bystander *slot = &port->bystanders[port->bystander_count % PORT_MAX_BYSTANDERS];
	if (port->bystander_count++ >= PORT_MAX_BYSTANDERS)
		closep(&slot->fd);
	slot->fd = -1;
	memcpy(slot->cookie, runtime->cookie, IPC_COOKIE_SIZE);
	return true;
}

void port_release_waiting(struct port *port)
{
	struct ipc_advertise runtime;
	for (int fd; (fd = port_accept(port, &runtime)) >= 0;)
		port_release(port, fd, &runtime);
}

void port_close(struct port *port)
{
	for (size_t i = 0; i < slots_in_use(port); i++)
		closep(&port->bystanders[i].fd);
	closep(&port->fd);
	port->fd = -1;
	port->bystander_count = 0;
}
