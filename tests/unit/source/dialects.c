/* Delimited files as people save them. */
#include "reader.h"

#include "source/input.h"

static const char clean[] = "day:date name:text amount:decimal(2)\n2024-02-03|a b|1234.50\n2024-03-25|c|-0.25\n";

TEST(every_dialect_gives_the_clean_result)
{
    static const char *const files[] = {
        "day,name,amount\n2024-02-03,a b,1234.50\n2024-03-25,c,-0.25\n",
        "day,name,amount\r\n2024-02-03,a b,1234.50\r\n2024-03-25,c,-0.25\n",
        "day,name,amount\r\r\n2024-02-03,a b,1234.50\r\r\n2024-03-25,c,-0.25\r\r\n",
        "day,name,amount\r2024-02-03,a b,1234.50\r2024-03-25,c,-0.25\r",
        "\xef\xbb\xbf\"day\",\"name\",\"amount\"\n\"2024-02-03\",\"a b\",\"1234.50\"\n\"2024-03-25\",\"c\",\"-0.25\"\n",
        "day\tname\tamount\n2/3/2024\ta b\t$1,234.50\n3/25/2024\tc\t($0.25)\n",
        "day|name|amount\n3 Feb 2024|a b|1'234.50\nMarch 25th, 2024|c|0.25-\n",
        "day;name;amount\n03.02.2024;a b;1.234,50 €\n25.03.24;c;−0,25 €\n",
        "sep=;\nday;name;amount\n2024/02/03;a b;1\u00a0234,5\n2024/3/25;c;-0,25\n",
        "day, name, amount\n2024-02-03, \"a b\", 1234.50\n2024-03-25, c, -0.25\n",
        "Sales, by day\n\nday;name;amount\n2024-02-03;a b;1234,50\n;;\n  \n2024-03-25;c;-0,25\n;;\n",
        "```csv\nday,name,amount\n2024-02-03,a b,1234.50\n2024-03-25,c,-0.25\n```\n",
        "Report,,\nMade by:,Ann,\n,,\n day ,name,amount\n2024-02-03,a b,1234.50,,\n2024-03-25,c, -0.25 \n\x1a",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        ASSERT_READS(files[i], clean);
}

TEST(quotes)
{
    ASSERT_READS("a,b\n\"x,\"\"y\"\"\n z\",12\" disc\n\"Al\" Y,\"\"\n,\" \"\n",
                 "a:text b:text\n2: x,\"y\"\n z|12\" disc\n4: \"Al\" Y|\n5: ~| \n", .shows_lines = true);
    ASSERT_READS("\"a\",\"b\"\n\"x\",\"\"\n\"\",\"y\"\n", "a:text b:text\nx|~\n~|y\n");
    ASSERT_REFUSES("a,b\n1,2\n3,\"x\n4,5\n", "data:3: a quote is never closed");
    ASSERT_REFUSES("a,b\n1,\"x\n2,\"y\"\n3,z\n", "data:2: a quote is left open", COLUMNS({.name = "a"}));
}

TEST(spaces_in_text_are_kept)
{
    ASSERT_READS("a,b\n x,y \n", "a:text b:text\n x|y \n");
}

TEST(short_rows_are_padded_and_long_ones_are_bad)
{
    ASSERT_READS("a,b,c\n1\n2,3,4\n", "a:int b:int c:int\n1|~|~\n2|3|4\n");
    ASSERT_READS("1|2|\r\n3|4|\r\n5|6\r\n", "a:int b:int\n1|2\n3|4\n5|6\n", .spec.columns = NAMES("a", "b"));
    ASSERT_REFUSES("a,b\n1,2,\n3,4,5\n6,7,\n", "data:3: the row has 3 cells");
    ASSERT_REFUSES("a,b\n1,2\n3,4,5\n6,7\n", "data:3: the row has 3 cells for 2 columns");
}

TEST(headers)
{
    ASSERT_READS(",a\nx,y\nz,w\n", "column1:text a:text\nx|y\nz|w\n");
    ASSERT_READS("Title\nland,2023,2024\nx,1,2\n", "land:text 2023:int 2024:int\nx|1|2\n");
    ASSERT_READS("# exported, by x, today\nReport:,Sales\ng,v\nx,1\n", "g:text v:int\nx|1\n");
    ASSERT_READS("#tag,v\nx,y\nz,w\n", "#tag:text v:text\nx|y\nz|w\n");
    ASSERT_READS("1,x\n", "a:int b:text\n1|x\n", .spec.columns = NAMES("a", "b"));
    ASSERT_READS("A,B\n1,x\n", "a:int b:text\n1|x\n", .spec.columns = NAMES("a", "b"));
    ASSERT_READS("p,q\n1,x\n", "a:int b:text\n1|x\n", .spec.columns = NAMES("a", "b"), .spec.header = HEADER_PRESENT);
    ASSERT_READS("1,x\n", "column1:int column2:text\n1|x\n", .spec.header = HEADER_ABSENT);
    ASSERT_READS("HO\u0308HE,b\n1,2\n", "höhe:int\n1\n", COLUMNS({.name = "höhe"}));
    ASSERT_REFUSES("1,x\n2,y\n", "data:1: the first row looks like data");
    ASSERT_REFUSES("a,a\n1,2\n", "more than one column is called \"a\"");
    ASSERT_REFUSES("price\n1\n", "the file has no column \"prise\"; did you mean \"price\"",
                   COLUMNS({.name = "prise"}));
}

TEST(files_without_rows)
{
    ASSERT_READS("", "a:int\n", COLUMNS({.name = "a", .demand = DEMAND_NUMBER}));
    ASSERT_READS("a\n", "a:int\n", COLUMNS({.name = "a", .demand = DEMAND_NUMBER}));
    ASSERT_READS("Title\n\na,b\n", "a:text b:text\n",
                 COLUMNS({.name = "a", .form.type.kind = TYPE_TEXT}, {.name = "b", .form.type.kind = TYPE_TEXT}));
    Reader reader = {COLUMNS({.name = "amount", .demand = DEMAND_NUMBER})};
    ck_assert_str_eq(reader_read_text(&reader, "day,amo"), "amount:int\n");
    ck_assert_uint_eq(reader.parts->closed.bytes, 0);
    ck_assert_uint_eq(reader.parts->whole.bytes, 7);
}

TEST(a_doubtful_delimiter_must_be_set)
{
    ASSERT_REFUSES("a;b,c\nx;y,z\n", "set delimiter");
    ASSERT_READS("a;b,c\nx;y,z\n", "a:text b,c:text\nx|y,z\n", .spec.delimiter = ';');
    ASSERT_READS("a b\nx \"y z\"\n", "a:text b:text\nx|y z\n", .spec.delimiter = ' ');
}

TEST(a_row_of_totals_is_not_counted)
{
    ASSERT_REFUSES("g,h,v\na,b,1\nTotal,,1\n\n", "data:3: the last row holds totals");
    ASSERT_READS("g,h,v\nTotal,x,1\nTotal,,2\n", "g:text h:text v:int\nTotal|x|1\nTotal|~|2\n");
    ASSERT_READS("g,v\na,1\ntotal,2\n", "g:text v:int\na|1\ntotal|2\n");
    ASSERT_REFUSES("g,h,v\na,b,1\nTotal,,1\n\nPrinted today\n", "data:3: the last row holds totals");
}

TEST(a_row_that_adds_up_holds_totals)
{
    ASSERT_REFUSES("g,v\na,1\nb,2\nTotal,3\n", "data:4: the last row holds totals");
    ASSERT_REFUSES("g,v\na,1\nb,2\nTotal,3", "data:4: the last row holds totals");
    ASSERT_REFUSES("g;h;v;w\na;x;1,5;7\nb;y;2,25;9\n;Gesamtsumme (2);3,75;8\n", "data:4: the last row holds totals");
    ASSERT_REFUSES("g,v\na,1\na,1\na,1\na,1\na,1\na,1\na,1\na,1\n,8\n", "data:10: the last row holds totals");
    ASSERT_READS("g,v\na,1\nb,2\n,3\n", "g:text v:int\na|1\nb|2\n~|3\n");
    ASSERT_READS("g,v\na,1\nb,2\nconsumer,3\n", "g:text v:int\na|1\nb|2\nconsumer|3\n");
    ASSERT_READS("g,v\na,1\nb,2\nSummer,3\n", "g:text v:int\na|1\nb|2\nSummer|3\n");
}

TEST(encodings)
{
    static const char utf16[] = "\xff\xfe"
                                "a\0\n\0\xe9\0\n\0";
    ASSERT_REFUSES("a\nx\n\xe9t\xe9\n",
                   "data:3: column \"a\" holds \"\ufffdt\ufffd\", which is not UTF-8 text; set encoding");
    ASSERT_REFUSES("\xe9\nx\n", "data:1: the header is not UTF-8 text; set encoding");
    ASSERT_READS("a\n\xe9t\xe9\n", "a:text\nété\n", .spec.encoding = "latin1");
    ASSERT_READS("a,b\n1,\xe9\n", "a:int\n1\n", COLUMNS({.name = "a"}));
    ASSERT_REFUSES("a\n", "there is no encoding \"klingon\"", .spec.encoding = "klingon");
    ASSERT_REFUSES("a\n\xe9\n", "not valid ascii after 2 bytes", .spec.encoding = "ascii");
    reader_write("wide", utf16, sizeof utf16 - 1);
    ck_assert_str_eq(reader_read(&(Reader){.spec.path = "wide"}), "a:text\né\n");
    reader_write("nul", "a\nx\0\n", 5);
    ASSERT_HOLDS(reader_read(&(Reader){.spec.path = "nul"}), "nul:2: column \"a\" holds a NUL byte");
}

TEST(bad_rows_can_be_rejected)
{
    ASSERT_READS("g,v\na,1\nb,twelve\n,3\nd,4,5\ne,\n",
                 "g:text v:int\na|1\n3! column \"v\" needs a number, found \"twelve\"\n~|3\n"
                 "5! the row has 3 cells for 2 columns\ne|~\n",
                 .spec.bad_rows = BAD_ROWS_REJECT, COLUMNS({.name = "g"}, {.name = "v", .demand = DEMAND_NUMBER}));
}

TEST(a_half_written_line_neither_fails_nor_widens)
{
    ASSERT_READS("t,v\n2024-01-01,1\n2024-01-02,1", "t:date v:int\n2024-01-01|1\n2024-01-02|1...\n");
    ASSERT_READS("t,v\n2024-01-01,1\n2024-0",
                 "t:date v:int\n2024-01-01|1\n3! column \"t\" needs a date or a time, found \"2024-0\"...\n");
    ASSERT_READS("a,b\n1,x\n2,\"y", "a:int b:text\n1|x\n3! the last line ends within a quote...\n");
    ASSERT_REFUSES("v\n1\ntwelve", "error: data:3: column \"v\" needs a number",
                   COLUMNS({.name = "v", .demand = DEMAND_NUMBER}));
}

TEST(limits)
{
    g_autofree char *filler = g_strnfill(RECORD_MAX_BYTES + (4 << 20), 'x');
    g_autofree char *long_record = g_strconcat("a,b\n1,2\n3,\"", filler, NULL);
    ASSERT_REFUSES(long_record, "data:3: the record is longer than 16 MiB");
    g_autoptr(GString) wide = g_string_new("a");
    for (int i = 0; i < COLUMNS_MAX; i++)
        g_string_append(wide, ",a");
    ASSERT_REFUSES(wide->str, "the file has 16385 columns");
}
