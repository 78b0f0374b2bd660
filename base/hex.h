// Hexadecimal digits in text.
#pragma once

#include <stdint.h>

// Gives -1 for any other character. A table, since a branch between digits and letters cannot be predicted.
static inline int hex_digit_value(char character)
{
	static const uint8_t values_plus_one[UINT8_MAX + 1] = {
		['0'] = 1,  2,	3,  4,	5,  6,	7, 8, 9, 10, //
		['A'] = 11, 12, 13, 14, 15, 16,		     //
		['a'] = 11, 12, 13, 14, 15, 16,
	};
	return values_plus_one[(uint8_t)character] - 1;
}
