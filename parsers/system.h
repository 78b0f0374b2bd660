// Events of PROVIDER_SYSTEM. Each container translates its own records of these things into one layout, so that
// nothing after it needs to know where they came from. Strings are 8-bit, meant as UTF-8, and end in NUL.
#pragma once

enum system_event {
	// Payload of the three: name, command line; either may be empty. A start ends any earlier process of
	// the pid.
	SYSTEM_PROCESS_START,
	SYSTEM_PROCESS_RUNNING,
	SYSTEM_PROCESS_EXIT,
	// Managed code known by name and range alone, loaded at some time up to the record's.
	// Payload: u64 start, u32 size, u32 flags as in a method event, type, name, signature.
	SYSTEM_CODE_SYMBOL,
	// A sample of a running thread, with a stack whose first frame is the interrupted instruction. No
	// payload.
	SYSTEM_CPU_SAMPLE,
};
