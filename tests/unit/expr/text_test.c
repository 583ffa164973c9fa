#include "table.h"

TEST(text_counts_characters)
{
    ASSERT_GIVES("length(s)", "5|2|0|~");
    ASSERT_GIVES("substring(s from 1 for 2)", "Är|12||~");
    ASSERT_GIVES("substr(s, 0, 2) || right(s, 1)", "Är|12||~");
    ASSERT_GIVES("position('g' in s)", "3|0|0|~");
    ASSERT_GIVES("lower(s) || upper(s)", "ärgerÄRGER|1212||~");
    ASSERT_GIVES("lpad(s, 4, 'éx')", "Ärge|éx12|éxéx|~");
    ASSERT_GIVES("reverse(s)", "regrÄ|21||~");
    ASSERT_GIVES("trim(both 'rÄ' from s)", "ge|12||~");
}

TEST(functions_of_text)
{
    ASSERT_GIVES("concat(s, '-', i)", "Ärger-1|12--7|-0|-");
    ASSERT_GIVES("replace('aaab', 'aa', 'x') || repeat('ab', 2) || initcap('one TWO')", "xabababOne Two");
    ASSERT_GIVES("split_part('a,b,c', ',', 2) || split_part('a,b,c', ',', -1) || split_part('a', ',', 2)", "bc");
    ASSERT_GIVES("overlay('abcdef' placing 'X' from 2 for 3) || chr(ascii('é'))", "aXefé");
    ASSERT_REFUSED("repeat(s, 100000000)", "longer than");
}

TEST(functions_of_other_dialects)
{
    ASSERT_GIVES("translate(s, 'Är1', 'aé')", "aégeé|2||~");
    ASSERT_GIVES("concat_ws('--', s, null, i)", "Ärger--1|12---7|--0|");
    ASSERT_GIVES("substring_index('a.b.c', '.', i * 2) || substring_index('a.b.c', '.', -2)", "a.bb.c|a.b.cb.c|b.c|~");
    ASSERT_GIVES("decode(i, 1, 'one', null, 'none', 'other')", "one|other|other|none");
    ASSERT_GIVES("{fn concat(s, 'x')}", "Ärgerx|12x|x|~");
    ASSERT_GIVES("try_cast(s as int)", "~|12|~|~");
    ASSERT_BINDS_TO("try_cast(s as decimal(9, 2))", "try_cast(s as decimal(38, 2))");
    ASSERT_GIVES("left('abc', f * 4 / 2 + 0.5 * (f < 0)::int)", "abc|||~");
    ASSERT_REFUSED("left(s, f)", "whole number, not 1.5");
}

TEST(regular_expressions_match_anywhere)
{
    ASSERT_GIVES("s ~* '^ä.g'", "true|false|false|~");
    ASSERT_GIVES("s !~ '\\d|^$'", "true|false|false|~");
    ASSERT_GIVES("substring(s from 'r(g|x)')", "g|~|~|~");
    ASSERT_GIVES("regexp_extract(s, '(\\d)(\\d)', 2)", "|2||~");
    ASSERT_GIVES("regexp_replace(s, '(r)|1', '[\\1\\&]', 'g')", "Ä[rr]ge[rr]|[1]2||~");
    ASSERT_GIVES("regexp_replace(s, 'r', '')", "Äger|12||~");
    ASSERT_GIVES("s similar to '_r%|[0-9]+'", "true|true|false|~");
    ASSERT_GIVES("'a.c' similar to 'a.c' and 'abc' not similar to 'a.c' and 'ab' not similar to 'a'", "true");
    ASSERT_REFUSED("s ~ '('", "no regular expression");
    ASSERT_REFUSED("s ~ s", "must be written out");
    ASSERT_REFUSED("repeat('a', 40) || s ~ '^(a|a)+\\d{3}'", "too many steps");
}

TEST(like_matches_whole_texts)
{
    ASSERT_GIVES("s like '_r%'", "true|false|false|~");
    ASSERT_GIVES("s like '%'", "true|true|true|~");
    ASSERT_GIVES("s not like '%_____'", "false|true|true|~");
    ASSERT_GIVES("s ilike 'ä%R'", "true|false|false|~");
    ASSERT_GIVES("'12' like s", "false|true|false|~");
    ASSERT_GIVES("'a%b' like 'a!%_' escape '!' and 'axb' not like 'a!%_' escape '!'", "true");
    ASSERT_GIVES("'abab' like '%ab%ab' and 'aba' not like '%ab%ba' and 'a\\' like 'a\\'", "true");
}
