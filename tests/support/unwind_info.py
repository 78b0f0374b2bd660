"""Reads the unwind data that the compiler left in a ReadyToRun image, as a second opinion on prologs.

The formats are Microsoft's "x64 exception handling" and "ARM64 exception handling".
"""

import struct
from collections import namedtuple

# Depths count down from the caller's stack pointer. `frame_depth` is None without a frame pointer.
Frame = namedtuple("Frame", "stack_depth frame_depth saved")
Function = namedtuple("Function", "rva code frame")
X64_REGISTERS = "rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15".split()
RUNTIME_FUNCTIONS = 102


def load(path):
    """The image as it lies in memory, and the RVA of its CLI header."""
    data = path.read_bytes()
    header = struct.unpack_from("<I", data, 0x3C)[0]
    count, optional_size = struct.unpack_from("<H12xH", data, header + 6)
    image = bytearray(struct.unpack_from("<I", data, header + 80)[0])
    for index in range(count):
        rva, size, offset = struct.unpack_from("<III", data, header + 36 + optional_size + 40 * index)
        image[rva : rva + size] = data[offset : offset + size]
    return bytes(image), struct.unpack_from("<I", data, header + 24 + 112 + 14 * 8)[0]


def x64_frame(image, rva):
    slots = list(struct.unpack_from(f"<{image[rva + 2]}H", image, rva + 4))
    steps = []
    while slots:
        slot = slots.pop(0)
        operation, info = slot >> 8 & 15, slot >> 12
        if operation == 0:
            steps.append((8, X64_REGISTERS[info]))
        elif operation == 1:
            steps.append((slots.pop(0) | slots.pop(0) << 16 if info else slots.pop(0) * 8, None))
        elif operation == 2:
            steps.append((info * 8 + 8, None))
        elif operation == 11:
            del slots[:2]
        else:
            assert operation == 3
    depth, saved = 8, {}
    for size, register in reversed(steps):
        depth += size
        if register:
            saved[register] = depth
    return Frame(depth, None, saved)


def arm64_step(codes):
    """One unwind code as (bytes taken, first slot's offset or the frame pointer's, registers or "fp")."""
    first = next(codes)
    if first < 0x20:
        return first * 16, 0, ()
    if first < 0xC0:
        size, registers = (first & 0x3F) * 8, (29, 30)
        return {1: ((first & 0x1F) * 8, 0, (19, 20)), 2: (0, size, registers), 3: (0, size, registers)}.get(
            first >> 5, (size + 8, 0, registers)
        )
    if first == 0xE0:
        return (next(codes) << 16 | next(codes) << 8 | next(codes)) * 16, 0, ()
    if first in (0xE1, 0xE2):
        return 0, next(codes) * 8 if first == 0xE2 else 0, "fp"
    if first in (0xE3, 0xE6):
        return 0, 0, "next" if first == 0xE6 else ()
    word = first << 8 | next(codes)
    offset, register = (word & 0x3F) * 8, 19 + (word >> 6 & 15)
    if first < 0xC8:
        return (word & 0x7FF) * 16, 0, ()
    if first < 0xD4:
        registers = (register,) if first >= 0xD0 else (register, register + 1)
        return (offset + 8, 0, registers) if first & 4 else (0, offset, registers)
    if first < 0xD6:
        return (word & 0x1F) * 8 + 8, 0, (19 + (word >> 5 & 15),)
    assert 0xD8 <= first < 0xDF  # Floating-point registers.
    return {0xDA: offset + 8, 0xDB: offset + 8, 0xDE: (word & 0x1F) * 8 + 8}.get(first, 0), offset, (None, None)


def arm64_frame(image, rva):
    header, extension = struct.unpack_from("<II", image, rva)
    epilogs, start = (header >> 22 & 31, rva + 4) if header >> 22 else (extension & 0xFFFF, rva + 8)
    start += 0 if header >> 21 & 1 else 4 * epilogs
    codes, steps = list(image[start : start + 64]), []
    while codes[0] not in (0xE4, 0xE5):
        steps.append(arm64_step(iter(lambda: codes.pop(0), None)))
    depth, frame_depth, saved, last = 0, None, {}, None
    for size, offset, registers in reversed(steps):
        depth += size
        if registers == "fp":
            frame_depth = depth - offset
            continue
        if registers == "next":
            offset, registers = last[0] + 16, tuple(number and number + 2 for number in last[1])
        last = (offset, registers)
        saved.update({f"x{number}": depth - offset - 8 * i for i, number in enumerate(registers) if number})
    return Frame(depth, frame_depth, saved)


def functions(path, arch):
    """Every method body and handler."""
    image, cli = load(path)
    header = struct.unpack_from("<I", image, cli + 64)[0]
    sections = struct.iter_unpack(
        "<III", image[header + 16 :][: 12 * struct.unpack_from("<I", image, header + 12)[0]]
    )
    table = next(image[rva : rva + size] for kind, rva, size in sections if kind == RUNTIME_FUNCTIONS)
    if arch == "x64":
        return [
            Function(start, image[start:end], x64_frame(image, data))
            for start, end, data in struct.iter_unpack("<III", table)
        ]
    return [
        Function(
            start,
            image[start : start + 4 * (struct.unpack_from("<I", image, data)[0] & 0x3FFFF)],
            arm64_frame(image, data),
        )
        for start, data in struct.iter_unpack("<II", table)
    ]
