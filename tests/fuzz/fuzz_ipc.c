#include "parsers/ipc/message.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	ipc_decode_reply(data, size, &(struct ipc_reply){0});
	ipc_decode_advertise(data, size, &(struct ipc_advertise){0});
	CLEANUP(freep) char *name = strndup((const char *)data, size);
	if (name)
		ipc_parse_socket_name(name, &(uint32_t){0}, &(uint64_t){0});
	return 0;
}
