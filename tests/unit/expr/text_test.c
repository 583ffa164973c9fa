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
