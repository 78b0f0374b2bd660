// zip and tar, through libarchive.
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "consumer/input/wrapper.h"

#define INPUT_SIZE (256 * KIB)
enum {
	TAR_MAGIC_OFFSET = 257
};

struct unpacker {
	struct source member;
	struct reading *reading;
	struct source *packed;
	struct wrapper_trouble *trouble;
	struct archive *archive;
	bool is_zip, seeks;
	uint64_t position; // In the packed bytes, when it seeks.
	bool packed_ended;
	struct ilmap_error *err; // From a callback, which can tell libarchive only that it failed.
	// What libarchive last gave of the member: `hole` zeros of a sparse file, then the block.
	const uint8_t *block;
	size_t block_left;
	uint64_t hole, member_offset;
	uint8_t input[INPUT_SIZE];
};

static la_ssize_t read_packed(struct archive *archive UNUSED, void *context, const void **ret)
{
	struct unpacker *self = context;
	size_t count = 0;
	if (self->err)
		return ARCHIVE_FATAL;
	if (self->seeks) {
		self->err = self->packed->read_at(self->packed, self->input, sizeof(self->input),
						  self->position, &count);
		self->position += count;
		self->reading->bytes_done += count;
	} else {
		self->err = source_read(self->packed, self->input, sizeof(self->input), &count);
	}
	self->packed_ended = count == 0;
	*ret = self->input;
	return self->err ? ARCHIVE_FATAL : (la_ssize_t)count;
}

static la_int64_t seek_packed(struct archive *archive UNUSED, void *context, la_int64_t offset, int whence)
{
	struct unpacker *self = context;
	uint64_t base = whence == SEEK_END ? self->packed->size : whence == SEEK_CUR ? self->position : 0;
	if (base + (uint64_t)offset > INT64_MAX)
		return ARCHIVE_FATAL;
	self->position = base + (uint64_t)offset;
	return (la_int64_t)self->position;
}

// Gives the error that lies behind a failure of libarchive, or NULL if it is only damage.
static struct ilmap_error *explain_failure(struct unpacker *self)
{
	if (self->err)
		return TAKE(self->err);
	if (archive_errno(self->archive) == ENOMEM)
		return error_no_memory();
	const char *kind = self->is_zip ? "zip" : "tar", *cause = archive_error_string(self->archive);
	if (self->packed_ended)
		wrapper_report(self->trouble, "cut", "the %s archive is cut short", kind);
	else
		wrapper_report(self->trouble, "damaged", "the %s archive cannot be read whole: %s", kind,
			       cause ? cause : "it is damaged");
	return NULL;
}

// archive_read_data would drop what it had copied when it met the cut.
static struct ilmap_error *fill(struct source *source, void *buffer, size_t size, size_t *ret)
{
	struct unpacker *self = CONTAINER_OF(source, struct unpacker, member);
	*ret = 0;
	while (!self->block_left) {
		la_int64_t offset;
		int status = archive_read_data_block(self->archive, (const void **)&self->block,
						     &self->block_left, &offset);
		if (status != ARCHIVE_OK) {
			// A wrong checksum comes with the last block, whose bytes may well be right.
			bool has_block = status == ARCHIVE_WARN && self->block_left;
			self->block_left = has_block ? self->block_left : 0;
			TRY(status == ARCHIVE_EOF ? NULL : explain_failure(self));
			if (!has_block)
				return NULL;
		}
		self->hole =
			(uint64_t)offset > self->member_offset ? (uint64_t)offset - self->member_offset : 0;
	}
	bool in_hole = self->hole != 0;
	*ret = (size_t)MIN_OF(size, in_hole ? self->hole : self->block_left);
	if (in_hole) {
		memset(buffer, 0, *ret);
		self->hole -= *ret;
	} else {
		memcpy(buffer, self->block, *ret);
		self->block += *ret;
		self->block_left -= *ret;
	}
	self->member_offset += *ret;
	return self->is_zip || in_hole ? wrapper_count(self->reading, *ret) : NULL;
}

// libarchive converts names to the locale's encoding, and in the C locale loses those that are not ASCII.
static int next_member(struct unpacker *self, locale_t utf8, struct archive_entry **entry)
{
	locale_t before = uselocale(utf8);
	int status = archive_read_next_header(self->archive, entry);
	const char *name =
		status >= ARCHIVE_WARN && status != ARCHIVE_EOF ? archive_entry_pathname(*entry) : NULL;
	uselocale(before);
	self->member.name = name ? name : "";
	self->block_left = self->hole = self->member_offset = 0;
	return status;
}

static struct ilmap_error *visit_members(struct unpacker *self, locale_t utf8, struct visitor *visitor)
{
	int status = self->is_zip ? archive_read_support_format_zip(self->archive)
				  : archive_read_support_format_tar(self->archive);
	if (self->seeks)
		archive_read_set_seek_callback(self->archive, seek_packed);
	if (status != ARCHIVE_OK ||
	    archive_read_open(self->archive, self, NULL, read_packed, NULL) != ARCHIVE_OK)
		return explain_failure(self);
	for (struct archive_entry *entry; (status = next_member(self, utf8, &entry)) != ARCHIVE_EOF;) {
		if (status < ARCHIVE_WARN || status == ARCHIVE_RETRY) {
			TRY(explain_failure(self));
			if (status == ARCHIVE_FATAL)
				break;
		} else if (archive_entry_filetype(entry) == AE_IFREG) {
			TRY(source_read_head(&self->member));
			TRY(visitor->visit(visitor, &self->member));
		} else if (archive_entry_filetype(entry) == AE_IFDIR) {
			visitor->note_folder(visitor, self->member.name);
		}
	}
	return NULL;
}

static bool is_zip(const uint8_t *head, size_t size)
{
	return size >= 4 && (memcmp(head, "PK\3\4", 4) == 0 || memcmp(head, "PK\5\6", 4) == 0);
}

static bool is_tar(const uint8_t *head, size_t size)
{
	return size >= TAR_MAGIC_OFFSET + strlen("ustar") &&
	       memcmp(head + TAR_MAGIC_OFFSET, "ustar", strlen("ustar")) == 0;
}

static struct ilmap_error *unwrap(struct reading *reading, struct source *source, struct visitor *visitor,
				  struct wrapper_trouble *trouble)
{
	CLEANUP(freep) struct unpacker *self = calloc(1, sizeof(*self));
	if (!self || !(self->archive = archive_read_new()))
		return error_no_memory();
	self->member.fill = fill;
	self->reading = reading;
	self->packed = source;
	self->trouble = trouble;
	self->is_zip = is_zip(source->head, source->head_size);
	self->seeks = self->is_zip && source->read_at;
	locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	struct ilmap_error *err = visit_members(self, utf8, visitor);
	if (utf8)
		freelocale(utf8);
	archive_read_free(self->archive);
	error_destroy(self->err);
	return err;
}

const struct wrapper zip_wrapper = {.recognise = is_zip, .unwrap = unwrap};
const struct wrapper tar_wrapper = {.recognise = is_tar, .unwrap = unwrap};
