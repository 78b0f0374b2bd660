#include "parsers/image/bundle.h"

#define SEARCH_STEP (256 * KIB)
// The largest host, with the whole runtime linked in, has about 12 MiB.
#define MAX_HOST_SIZE (64 * MIB)
#define MAX_MANIFEST_SIZE (16 * MIB)

enum {
	MAJOR_WITH_CONFIG = 2,		    // .NET 5
	MAJOR_WITH_COMPRESSION = 6,	    // .NET 6, and still that of .NET 10
	CONFIG_SIZE = 5 * sizeof(uint64_t), // The places of deps.json and runtimeconfig.json, and flags.
};

// Every host holds this, just after the offset of the manifest, which is 0 until files are appended.
static const uint8_t marker[] = {0x8b, 0x12, 0x02, 0xb9, 0x6a, 0x61, 0x20, 0x38, 0x72, 0x7b, 0x93,
				 0x02, 0x14, 0xd7, 0xa0, 0x32, 0x13, 0xf5, 0xb9, 0xe6, 0xef, 0xae,
				 0x33, 0x18, 0xee, 0x3b, 0x2d, 0xce, 0x24, 0xb3, 0x6a, 0xae};

static uint64_t manifest_offset(struct view file)
{
	for (size_t start = sizeof(uint64_t); start < MIN_OF(file.size, MAX_HOST_SIZE); start += SEARCH_STEP) {
		struct cursor step = view_read_up_to(file, start, SEARCH_STEP + sizeof(marker));
		const uint8_t *found =
			step.overrun ? NULL : memmem(step.pos, cursor_left(&step), marker, sizeof(marker));
		if (found) {
			struct cursor c = view_read(file, (size_t)(found - file.bytes) - sizeof(uint64_t),
						    sizeof(uint64_t));
			return cursor_u64(&c);
		}
	}
	return 0;
}

static struct cursor counted_text(struct cursor *c)
{
	uint64_t length = cursor_varint(c);
	return cursor_split(c, (size_t)MIN_OF(length, MAX_MANIFEST_SIZE));
}

bool bundle_parse(struct view file, struct bundle *ret)
{
	uint64_t offset = manifest_offset(file);
	if (!offset)
		return false;
	struct cursor c = view_read_up_to(file, offset, MAX_MANIFEST_SIZE);
	uint32_t major = cursor_u32(&c);
	cursor_u32(&c); // The minor version.
	uint32_t count = cursor_u32(&c);
	counted_text(&c); // The bundle's id.
	if (major >= MAJOR_WITH_CONFIG)
		cursor_take(&c, CONFIG_SIZE);
	*ret = (struct bundle){.file = file, .entries = c, .count = count, .major = major};
	return !c.overrun && major <= MAJOR_WITH_COMPRESSION;
}

bool bundle_find(const struct bundle *bundle, const char *name, struct bundle_member *ret)
{
	struct cursor c = bundle->entries;
	size_t length = strlen(name);
	for (uint32_t i = 0; i < bundle->count && !c.overrun; i++) {
		uint64_t offset = cursor_u64(&c), size = cursor_u64(&c);
		uint64_t deflated_size = bundle->major >= MAJOR_WITH_COMPRESSION ? cursor_u64(&c) : 0;
		cursor_u8(&c); // The kind of file.
		struct cursor path = counted_text(&c);
		if (!c.overrun && cursor_left(&path) == length && memcmp(path.pos, name, length) == 0) {
			*ret = (struct bundle_member){
				.stored =
					view_slice(bundle->file, offset, deflated_size ? deflated_size : size),
				.size = size,
				.deflated = deflated_size != 0,
			};
			return ret->stored.bytes != NULL;
		}
	}
	return false;
}
