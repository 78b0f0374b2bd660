#include "parsers/clr/inlining.h"

enum {
	NODE_SIZE_WITHOUT_ID = 3 * sizeof(uint32_t),
	ROW_SIZE = 3 * sizeof(uint32_t) + 1,
};

bool clr_rich_chunk_decode(struct cursor c, struct clr_rich_chunk *ret)
{
	const uint32_t last_bit = UINT32_C(1) << 31;
	cursor_u16(&c); // The instance.
	ret->method_id = cursor_u64(&c);
	ret->native_version = cursor_u64(&c);
	ret->il_version = cursor_u64(&c);
	uint32_t index = cursor_u32(&c);
	ret->index = index & ~last_bit;
	ret->last = index & last_bit;
	ret->data = cursor_split(&c, cursor_u32(&c));
	return !c.overrun;
}

bool clr_rich_info_decode(struct cursor c, struct clr_rich_info *ret)
{
	ret->node_count = cursor_u32(&c);
	ret->row_count = cursor_u32(&c);
	uint64_t rows_size = (uint64_t)ret->row_count * ROW_SIZE;
	if (c.overrun || !ret->node_count || rows_size > cursor_left(&c))
		return false;
	size_t nodes_size = cursor_left(&c) - (size_t)rows_size, node_size = nodes_size / ret->node_count;
	ret->pointer_size = (unsigned)(node_size - NODE_SIZE_WITHOUT_ID);
	ret->nodes = cursor_split(&c, nodes_size);
	ret->rows = c;
	return nodes_size % ret->node_count == 0 && (node_size == NODE_SIZE_WITHOUT_ID + sizeof(uint32_t) ||
						     node_size == NODE_SIZE_WITHOUT_ID + sizeof(uint64_t));
}

struct clr_rich_node clr_rich_next_node(struct clr_rich_info *info)
{
	struct clr_rich_node node = {.method_id = cursor_pointer(&info->nodes, info->pointer_size)};
	node.call_il = cursor_u32(&info->nodes);
	node.child = cursor_u32(&info->nodes);
	node.sibling = cursor_u32(&info->nodes);
	return node;
}

struct clr_rich_row clr_rich_next_row(struct clr_rich_info *info)
{
	struct clr_rich_row row = {.il = (int32_t)cursor_u32(&info->rows)};
	row.node = cursor_u32(&info->rows);
	row.native = cursor_u32(&info->rows);
	cursor_u8(&info->rows); // Whether the stack is empty.
	return row;
}

bool clr_method_details_decode(struct cursor c, struct clr_method_details *ret)
{
	ret->method_id = cursor_u64(&c);
	ret->type_id = cursor_u64(&c);
	ret->token = cursor_u32(&c);
	ret->type_argument_count = cursor_u32(&c);
	ret->loader_module_id = cursor_u64(&c);
	return !c.overrun;
}

uint32_t clr_bulk_type_begin(struct cursor *c)
{
	uint32_t count = cursor_u32(c);
	cursor_u16(c); // The instance.
	return count;
}

bool clr_bulk_type_next(struct cursor *c, struct clr_type *ret)
{
	ret->type_id = cursor_u64(c);
	ret->module_id = cursor_u64(c);
	cursor_u32(c); // The token.
	cursor_u32(c); // Flags.
	cursor_u8(c);  // The element type.
	ret->name = cursor_utf16(c);
	cursor_take(c, cursor_u32(c) * sizeof(uint64_t)); // Type arguments.
	return !c->overrun;
}
