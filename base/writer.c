#include "base/writer.h"

#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>

// clang-format off
#define DIGITS_1(p) p "0" p "1" p "2" p "3" p "4" p "5" p "6" p "7" p "8" p "9"
#define DIGITS_2(p) DIGITS_1(p "0") DIGITS_1(p "1") DIGITS_1(p "2") DIGITS_1(p "3") DIGITS_1(p "4") \
		    DIGITS_1(p "5") DIGITS_1(p "6") DIGITS_1(p "7") DIGITS_1(p "8") DIGITS_1(p "9")
#define DIGITS_3(p) DIGITS_2(p "0") DIGITS_2(p "1") DIGITS_2(p "2") DIGITS_2(p "3") DIGITS_2(p "4") \
		    DIGITS_2(p "5") DIGITS_2(p "6") DIGITS_2(p "7") DIGITS_2(p "8") DIGITS_2(p "9")
const char four_digits[] = DIGITS_3("0") DIGITS_3("1") DIGITS_3("2") DIGITS_3("3") DIGITS_3("4")
			   DIGITS_3("5") DIGITS_3("6") DIGITS_3("7") DIGITS_3("8") DIGITS_3("9") "   ";
// clang-format on

static inline char *format_four(char *out, uint32_t value)
{
	return (char *)memcpy(out, four_digits + (size_t)value * 4, 4) + 4;
}

char *format_large_unsigned(char *out, uint64_t value)
{
	if (value < 100000000)
		return format_four(format_unsigned(out, value / 10000), (uint32_t)value % 10000);
	uint32_t low = (uint32_t)(value % 100000000);
	return format_four(format_four(format_unsigned(out, value / 100000000), low / 10000), low % 10000);
}

char *format_hex(char *out, uint64_t value, int min_digits)
{
	typedef uint8_t lanes __attribute__((vector_size(16)));
	typedef uint64_t halves __attribute__((vector_size(16)));
	int length = MAX_OF(16 - __builtin_clzll(value | 1) / 4, min_digits);
	lanes bytes = (lanes)(halves){htobe64(value << (64 - 4 * length))}, high = bytes >> 4,
	      low = bytes & 0xf;
	lanes digits = {high[0], low[0], high[1], low[1], high[2], low[2], high[3], low[3],
			high[4], low[4], high[5], low[5], high[6], low[6], high[7], low[7]};
	digits += '0' + ((lanes)(digits > 9) & ('a' - '0' - 10));
	return (char *)memcpy(out, &digits, sizeof(digits)) + length;
}

void write_format(struct writer *w, const char *format, ...)
{
	char *text;
	va_list arguments;
	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0) {
		w->failed = true;
		return;
	}
	write_bytes(w, text, (size_t)length);
	free(text);
}

struct ilmap_error *write_fully(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = write(fd, (const char *)bytes + done, size - done);
		if (count >= 0)
			done += (size_t)count;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
		else if (errno != EINTR)
			return error_from_errno("cannot write");
	}
	return NULL;
}

struct ilmap_error *writer_flush(struct writer *w, int fd)
{
	if (w->failed)
		return error_no_memory();
	size_t size = w->bytes.count;
	w->bytes.count = 0;
	return write_fully(fd, w->bytes.items, size);
}

void writer_deinit(struct writer *w)
{
	array_deinit(&w->bytes);
	w->failed = false;
}
