#include "config/ini.h"

#include "../support.h"

/* The entries as "LINE:section|key|value" lines, with "-" for NULL. */
static const char *entries_of(const char *text)
{
    Ini ini;
    ASSERT_OK(ini_read(test_arena, "a.ini", slice_of(text), &ini, &test_error));
    const char *all = "";
    for (const IniEntry *entry = ini.entries; entry < ini.entries + ini.count; entry++)
        all = arena_printf(test_arena, "%s%d:%s|%s|%s\n", all, (int)entry->line, entry->section,
                           entry->key ? entry->key : "-", entry->value ? entry->value : "-");
    return all;
}

TEST(reports_headings_bare_keys_and_lines)
{
    ck_assert_str_eq(entries_of("top=1\n\n[ empty ]\n# no\n[a b]\n; no\n  bare  \n\tk = \nc: d"),
                     "1:|top|1\n3:empty|-|-\n5:a b|-|-\n7:a b|bare|-\n8:a b|k|\n9:a b|c|d\n");
}

TEST(line_ends_and_a_bom_change_nothing)
{
    const char *clean = entries_of("[a]\n\nk = v\nj = w\n");
    ck_assert_str_eq(entries_of("\xef\xbb\xbf[a]\r\n\r\nk = v\r\nj = w\r\n"), clean);
    ck_assert_str_eq(entries_of("[a]\r\rk = v\rj = w"), clean);
}

TEST(values_keep_what_looks_like_a_comment_or_a_separator)
{
    ck_assert_str_eq(entries_of("k = a ; b # c = d::int"), "1:|k|a ; b # c = d::int\n");
    ck_assert_str_eq(entries_of("\"a=b: c\" = 1\n\"x:y\""), "1:|\"a=b: c\"|1\n2:|\"x:y\"|-\n");
}

TEST(nothing_is_cut_up_to_the_limit)
{
    g_autofree char *word = g_strnfill(INI_LINE_MAX_BYTES - 2, 'x');
    Ini ini;
    const char *text = arena_printf(test_arena, "[%s]\nk=%s\n", word, word);
    ASSERT_OK(ini_read(test_arena, "a.ini", slice_of(text), &ini, &test_error));
    ck_assert_uint_eq(ini.count, 2);
    ck_assert(strcmp(ini.entries[1].section, word) == 0 && strcmp(ini.entries[1].value, word) == 0);
    text = arena_printf(test_arena, "\nkk=%s\n", word);
    ASSERT_FAILS(ini_read(test_arena, "a.ini", slice_of(text), &ini, &test_error), "a.ini:2: this line is longer");
}

TEST(bad_lines_are_named)
{
    Ini ini;
    ASSERT_FAILS(ini_read(test_arena, "a.ini", slice_of("\n[a] # why\n"), &ini, &test_error), "a.ini:2: the heading");
    ASSERT_FAILS(ini_read(test_arena, "a.ini", slice_of("= 1\nk = 2\n"), &ini, &test_error),
                 "a.ini:1: this line has a value");
    ASSERT_FAILS(ini_read(test_arena, "a.ini", slice_of("# caf\xe9\nk = caf\xe9"), &ini, &test_error),
                 "a.ini:2: this line is not UTF-8");
    ASSERT_FAILS(ini_read(test_arena, "a.ini", ((Slice){"\xff\xfe#\0\n\0", 6}), &ini, &test_error),
                 "a.ini:1: this line is not UTF-8");
}
