#include "cli/quantity.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define SECOND INT64_C(1000000000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define KILO INT64_C(1024)

struct unit {
	const char *name;
	int64_t factor;
};

// Exact, since a double cannot hold every nanosecond. The result must be whole.
static bool scale(const char *digits, size_t length, int64_t factor, int64_t *ret)
{
	__int128 value = 0, divisor = 0;
	for (size_t i = 0; i < length; i++) {
		if (digits[i] == '.' && !divisor) {
			divisor = 1;
			continue;
		}
		if (!isdigit((unsigned char)digits[i]) || value > INT64_MAX || divisor > INT64_MAX)
			return false;
		value = value * 10 + (digits[i] - '0');
		divisor *= 10;
	}
	if (length == 0 || divisor == 1 || (factor == 1 && divisor && value % divisor))
		return false;
	value = value * factor / (divisor ? divisor : 1);
	*ret = (int64_t)value;
	return value <= INT64_MAX;
}

static bool parse(const char *text, const struct unit *units, int64_t *ret)
{
	size_t length = strspn(text, "0123456789.");
	const char *name = text + length + strspn(text + length, " ");
	for (; units->name; units++) {
		if (strcasecmp(name, units->name) == 0)
			return scale(text, length, units->factor, ret);
	}
	return false;
}

// [[[days:]hours:]minutes:]seconds, as dotnet-trace takes it.
static bool parse_clock(const char *text, int64_t *ret)
{
	static const int64_t factors[] = {SECOND, MINUTE, HOUR, 24 * HOUR};
	size_t end = strlen(text);
	*ret = 0;
	for (size_t i = 0; i < sizeof(factors) / sizeof(*factors); i++) {
		const char *colon = memrchr(text, ':', end), *field = colon ? colon + 1 : text;
		int64_t part;
		if (!scale(field, (size_t)(text + end - field), factors[i], &part) ||
		    __builtin_add_overflow(*ret, part, ret))
			return false;
		if (!colon)
			return true;
		end = (size_t)(colon - text);
	}
	return false;
}

bool option_time(const struct invocation *invocation, const char *name, int64_t bare_ns, int64_t *ret)
{
	const struct unit units[] = {{"", bare_ns},
				     {"ns", 1},
				     {"us", SECOND / 1000000},
				     {"ms", SECOND / 1000},
				     {"s", SECOND},
				     {"m", MINUTE},
				     {"min", MINUTE},
				     {"h", HOUR},
				     {"d", 24 * HOUR},
				     {0}};
	const char *text = option_value(invocation, name, NULL);
	if (!text || (strchr(text, ':') ? parse_clock(text, ret) : parse(text, units, ret)))
		return true;
	usage_error(invocation, "--%s takes a time such as 250ms, 1.5s, 10m or 00:01:30, not \"%s\"", name,
		    text);
	return false;
}

bool option_size(const struct invocation *invocation, const char *name, int64_t *ret)
{
#define SPELLINGS(letter, factor)                                                                              \
	{letter, factor}, {letter "B", factor},                                                                \
	{                                                                                                      \
		letter "iB", factor                                                                            \
	}
	static const struct unit units[] = {
		{"", 1}, {"B", 1}, SPELLINGS("K", KILO), SPELLINGS("M", KILO << 10), SPELLINGS("G", KILO << 20),
		{0}};
#undef SPELLINGS
	const char *text = option_value(invocation, name, NULL);
	if (!text || parse(text, units, ret))
		return true;
	usage_error(invocation, "--%s takes a size such as 512K, 100M or 2G, not \"%s\"", name, text);
	return false;
}
