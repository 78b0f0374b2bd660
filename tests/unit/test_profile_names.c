// The names that the C# compiler generates, and what a profile makes of them.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "consumer/profile/names.h"

static void test_source_names(UNUSED void **state)
{
	static const char *const cases[][3] = {
		{"Shop.Cart", "Total", "Shop.Cart.Total"},
		{"Shop.Cart+Line", ".ctor", "Shop.Cart+Line..ctor"},
		{"Shop.Cart+<LoadAsync>d__12", "MoveNext", "Shop.Cart.LoadAsync"},
		{"Shop.Cart+<Lines>d__3", "<>m__Finally1", "Shop.Cart.Lines"},
		{"Shop.Cart+<>c", "<Total>b__4_0", "Shop.Cart.Total [lambda]"},
		{"Shop.Cart+<>c__DisplayClass4_0", "<.ctor>b__1", "Shop.Cart..ctor [lambda]"},
		{"Shop.Cart", "<Total>b__4_0", "Shop.Cart.Total [lambda]"},
		{"Shop.Cart", "<Total>g__Round|4_1", "Shop.Cart.Total.Round"},
		{"Shop.Cart+<>c+<<Pay>b__2_0>d", "MoveNext", "Shop.Cart.Pay [lambda]"},
		{"Program+<<Main>$>d__0", "MoveNext", "Program.<Main>$"},
		{"Program+<<<Main>$>g__Run|0_0>d", "MoveNext", "Program.<Main>$.Run"},
		{"Box`1+<Open>d__1`1[System.Int32,Shop.Cart+<>c]", "MoveNext", "Box`1.Open"},
		{"Box`1[System.__Canon]", "Open", "Box`1.Open"},
		{"Cart+<System-Collections-IEnumerable-GetEnumerator>d__7", "MoveNext",
		 "Cart.System.Collections.IEnumerable.GetEnumerator"},
		{"Shop.Cart+<>c", ".cctor", "Shop.Cart+<>c..cctor"},
		{"<>f__AnonymousType0`1[System.Int32]", "Equals", "<>f__AnonymousType0`1.Equals"},
		{"<PrivateImplementationDetails>", "Hash", "<PrivateImplementationDetails>.Hash"},
		{"A+<", "<b>", "A+<.<b>"},
		{"", "JIT_New", "JIT_New"},
		{NULL, NULL, "?"},
	};
	CLEANUP(arena_deinit) struct arena arena = {0};
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_string_equal(source_name(&arena, cases[i][0], cases[i][1]), cases[i][2]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(test_source_names)};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
