// Searches within one table.
#include "consumer/options.h"
#include "consumer/tables/tables.h"

static enum ilmap_region region_of(int32_t il)
{
	if (il >= 0)
		return ILMAP_REGION_IL;
	if (il == ILMAP_IL_PROLOG)
		return ILMAP_REGION_PROLOG;
	return il == ILMAP_IL_EPILOG ? ILMAP_REGION_EPILOG : ILMAP_REGION_UNMAPPED;
}

enum ilmap_region ilmap_table_find(const struct ilmap_table *table, uint32_t native_offset, uint32_t *entry)
{
	if (entry)
		*entry = ILMAP_NONE;
	if (!table || !table->count)
		return ILMAP_REGION_NO_MAP;
	// Of entries that share an offset the last wins, as in the runtime's own stack traces.
	size_t begun = PARTITION_POINT(i, table->count, table->entries[i].native <= native_offset);
	if (!begun)
		return ILMAP_REGION_UNMAPPED;
	if (table->capped && begun == table->count)
		return ILMAP_REGION_PAST_CAP;
	if (entry)
		*entry = (uint32_t)begun - 1;
	return region_of(table->entries[begun - 1].il);
}

// The greatest IL offset up to `limit` that has code, or -1. A capped table says nothing of its last offsets.
static int64_t offset_with_code(const struct ilmap_table *table, uint32_t code_size, uint32_t limit)
{
	int64_t best = -1, greatest = -1;
	for (size_t i = 0; i < table->count; i++) {
		struct ilmap_row row = table_row(table, code_size, i);
		greatest = MAX_OF(greatest, row.il);
		if (row.start < row.end && row.il <= (int64_t)limit)
			best = MAX_OF(best, row.il);
	}
	return table->capped && limit >= greatest ? -1 : best;
}

bool ilmap_table_next_range(const struct ilmap_table *table, uint32_t code_size, uint32_t il_offset,
			    size_t *position, struct ilmap_row *ret)
{
	if (!table)
		return false;
	int64_t wanted =
		*position ? table->entries[*position - 1].il : offset_with_code(table, code_size, il_offset);
	for (size_t i = *position; wanted >= 0 && i < table->count; i++) {
		*ret = table_row(table, code_size, i);
		if (ret->il == wanted && ret->start < ret->end) {
			*position = i + 1;
			return true;
		}
	}
	return false;
}

const char *ilmap_region_name(enum ilmap_region region)
{
	static const char *const words[] = {
		[ILMAP_REGION_NO_MAP] = "no_map",     [ILMAP_REGION_IL] = "il",
		[ILMAP_REGION_PROLOG] = "prolog",     [ILMAP_REGION_EPILOG] = "epilog",
		[ILMAP_REGION_UNMAPPED] = "unmapped", [ILMAP_REGION_PAST_CAP] = "past_cap",
	};
	return WORD_FOR(words, region);
}
