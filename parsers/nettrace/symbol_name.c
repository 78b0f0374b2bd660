#include "parsers/nettrace/symbol_name.h"

#include "parsers/clr/events.h"
#include "parsers/nettrace/framing_v6.h"

static struct cursor between(const uint8_t *start, const uint8_t *end)
{
	return (struct cursor){.pos = start, .end = end};
}

static const uint8_t *find(const uint8_t *from, const uint8_t *end, const char *text)
{
	return memmem(from, (size_t)(end - from), text, strlen(text));
}

static uint32_t flags_of_tier(struct cursor name)
{
	// In the order of the tier numbers of method events.
	static const char *const tiers[] = {
		"Unknown",	  "MinOptJitted",      "Optimized",	   "QuickJitted",
		"OptimizedTier1", "OptimizedTier1OSR", "InstrumentedTier", "InstrumentedTierOptimized",
	};
	if (nettrace6_string_is(name, "PreJIT") || nettrace6_string_is(name, "ReadyToRun"))
		return 0;
	for (uint32_t tier = 0; tier < COUNT_OF(tiers); tier++) {
		if (nettrace6_string_is(name, tiers[tier]))
			return CLR_METHOD_JITTED | tier << CLR_METHOD_TIER_SHIFT;
	}
	return CLR_METHOD_JITTED;
}

// `close` points at a closing parenthesis. Function pointers among the arguments have their own.
static const uint8_t *find_opening(const uint8_t *start, const uint8_t *close)
{
	size_t depth = 0;
	for (const uint8_t *at = close; at > start; at--) {
		depth += *at == ')';
		if (*at == '(' && --depth == 0)
			return at;
	}
	return NULL;
}

// A return type may name its own assembly in brackets, but no space follows those.
static bool find_module(struct cursor text, struct cursor *ret)
{
	for (const uint8_t *open, *close = text.pos; (open = find(close, text.end, " ["));) {
		if (!(close = find(open, text.end, "]")))
			break;
		if (close + 1 < text.end && close[1] == ' ') {
			*ret = between(open, close + strlen("] "));
			return true;
		}
	}
	return false;
}

bool symbol_name_parse(struct cursor text, struct symbol_name *ret)
{
	if (!cursor_left(&text) || memchr(text.pos, 0, cursor_left(&text)))
		return false;
	const uint8_t *tier = text.end[-1] == ']' ? memrchr(text.pos, '[', cursor_left(&text)) : NULL;
	ret->flags = tier ? flags_of_tier(between(tier + 1, text.end - 1)) : CLR_METHOD_JITTED;
	const uint8_t *end = tier ? tier : text.end;
	const uint8_t *arguments = end > text.pos && end[-1] == ')' ? find_opening(text.pos, end - 1) : NULL;
	struct cursor module;
	if (!arguments || !find_module(between(text.pos, arguments), &module))
		return false;
	const uint8_t *colons = find(module.end, arguments, "::");
	if (!colons)
		return false;
	ret->return_type = between(text.pos, module.pos);
	ret->type = between(module.end, colons);
	ret->method = between(colons + strlen("::"), arguments);
	ret->arguments = between(arguments, end);
	if (nettrace6_string_is(ret->type, "dynamicClass") || nettrace6_string_is(ret->type, "ILStubClass"))
		ret->flags |= CLR_METHOD_DYNAMIC;
	return true;
}
