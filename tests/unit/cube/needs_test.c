#include "cube/needs.h"

#include "../support.h"

#define SHOPS "[lookup shops]\npath = s.csv\non = shop = id\n"

/* The fact's columns that are used: "#" marks a number, "+" what is no text, and "@" the time. NULL on an error. */
static const char *needs_of(const char *text)
{
    const Definition *definition = definition_parse(test_arena, "cube.ini", slice_of(text), &test_error);
    ASSERT_OK(definition);
    Names fact = names_split(test_arena, "t,shop,Price,qty,due,note,user.id", ',');
    Names lookup = names_split(test_arena, "id,region,note", ',');
    Needs needs;
    if (!needs_find(test_arena, definition, "sales", fact, (Names[]){lookup, lookup}, &needs, &test_error))
        return NULL;
    const char *used = "";
    for (size_t i = 0; i < fact.count; i++) {
        ColumnNeed need = needs.fact[i];
        if (need.is_used)
            used = arena_printf(test_arena, "%s%s%s%s%s ", used, fact.items[i], need.must_be_number ? "#" : "",
                                need.must_not_be_text ? "+" : "", need.is_time ? "@" : "");
    }
    return used;
}

TEST(what_is_summed_must_be_a_number)
{
    ck_assert_str_eq(needs_of("[measures]\na = sum(price * qty) filter (where note = 'x')"), "Price# qty# note ");
    ck_assert_str_eq(needs_of("[measures]\na = avg(due - t)\nb = max(qty)"), "t+ qty due+ ");
    ck_assert_str_eq(needs_of("[measures]\na = top_n(note, qty, 3)\nb = sum(length(shop))"), "shop qty# note ");
    ck_assert_str_eq(needs_of("[dimensions]\nunits = qty\n[measures]\na = sum(units)"), "qty# ");
}

TEST(outside_an_aggregate_a_name_is_a_measure)
{
    ck_assert_str_eq(needs_of("[measures]\nhalf = qty / 2\nqty = count(*)"), "");
    ASSERT_FAILS(needs_of("[measures]\nrevenue = price"), "cube.ini:2: there is no measure \"price\"");
}

TEST(the_fact_comes_before_a_lookup)
{
    ck_assert_str_eq(needs_of(SHOPS "[dimensions]\nregion\nnote"), "shop note ");
    ck_assert_str_eq(needs_of(SHOPS "[dimensions]\nshops.note\nuser.id\nq = sales.qty"), "shop qty user.id ");
    ck_assert_str_eq(needs_of("[time]\ncolumn = T\n[cuboid a]\ndimensions = day_start, qty\nbucket_key = shop"),
                     "t@ shop qty ");
}

TEST(a_wrong_name_has_its_line_and_the_nearest)
{
    ASSERT_FAILS(needs_of(SHOPS "[dimensions]\nregoin"),
                 "cube.ini:5: there is no column \"regoin\"; did you mean \"region\"?");
    ASSERT_FAILS(needs_of(SHOPS "[dimensions]\nshops.price"), "lookup \"shops\" has no column \"price\"");
    ASSERT_FAILS(needs_of(SHOPS "[lookup b]\npath = b\non = qty = id\n[dimensions]\nregion"),
                 "write shops.region or b.region");
    ASSERT_FAILS(needs_of("[lookup a]\npath = a\non = shops.id = id\n" SHOPS),
                 "cube.ini:3: lookup \"shops\" is not joined yet");
    ASSERT_FAILS(needs_of("[columns]\nprize = int"),
                 "cube.ini:2: there is no column \"prize\"; did you mean \"Price\"?");
    ck_assert_str_eq(needs_of(SHOPS "[columns]\nregion = text\nshops.note = text\nuser.id = int"), "shop ");
    ASSERT_FAILS(needs_of("[cuboid a]\ndimensions = day_start"), "add [time]");
}
