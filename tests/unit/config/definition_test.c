#include "config/definition.h"

#include "../support.h"

static const Definition *try_parse(const char *text)
{
    return definition_parse(test_arena, "cube.ini", slice_of(text), &test_error);
}

static const Definition *parse(const char *text)
{
    const Definition *definition = try_parse(text);
    ASSERT_OK(definition);
    return definition;
}

TEST(reads_the_file_keys)
{
    const SourceSpec *source =
        &parse("[Source]\nPath = \"my files/*.csv\"\nformat = HIVE\nhistory = \"mirror\"\nheader = no\n"
               "columns = a, \"b, c\"\nnull = -, n/a\ndecimal = ,\nbad_rows = reject\n")
             ->source;
    ck_assert_str_eq(source->path, "my files/*.csv");
    ck_assert_uint_eq(source->path_line, 2);
    ck_assert(source->format == SOURCE_FORMAT_HIVE && source->history == HISTORY_MIRROR);
    ck_assert(source->header == HEADER_ABSENT && source->bad_rows == BAD_ROWS_REJECT && source->decimal == ',');
    ck_assert_uint_eq(source->columns.count, 2);
    ck_assert_str_eq(source->columns.items[1], "b, c");
    ck_assert_str_eq(source->nulls.items[1], "n/a");
}

TEST(a_delimiter_has_several_spellings)
{
    static const char *const spellings[][2] = {{";", ";"},    {"\";\"", ";"},  {"'|'", "|"}, {"tab", "\t"},
                                               {"\\t", "\t"}, {"\\001", "\1"}, {"#", "#"},   {"\" \"", " "}};
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        const char *text = arena_printf(test_arena, "[source]\ndelimiter = %s", spellings[i][0]);
        ck_assert_int_eq(parse(text)->source.delimiter, spellings[i][1][0]);
    }
}

TEST(reads_lookup_keys_either_way_round)
{
    const LookupSpec *lookup =
        parse("[lookup shop]\npath = s.csv\non = \"Shop No\" = id, shop.site = a.site, day\njoin = inner\n")->lookups;
    ck_assert_uint_eq(lookup->key_count, 3);
    ck_assert_str_eq(lookup->keys[0].left.name, "Shop No");
    ck_assert_str_eq(lookup->keys[0].right, "id");
    ck_assert_str_eq(lookup->keys[1].left.qualifier, "a");
    ck_assert_str_eq(lookup->keys[1].right, "site");
    ck_assert_str_eq(lookup->keys[2].right, "day");
    ck_assert_int_eq(lookup->join, JOIN_INNER);
}

TEST(a_dotted_dimension_drops_only_a_lookups_name)
{
    const Formula *dimensions = parse("[dimensions]\na.name\nb.name\nuser.id\nOrder Date\n"
                                      "[lookup a]\npath = a\non = a\n[lookup b]\npath = b\non = b\n")
                                    ->dimensions;
    ck_assert_str_eq(dimensions[0].name, "name");
    ck_assert_str_eq(dimensions[1].name, "b.name");
    ck_assert_str_eq(dimensions[2].name, "user.id");
    ck_assert_str_eq(dimensions[3].name, "Order Date");
}

TEST(a_qualified_type_wins_over_a_bare_one)
{
    const Definition *definition = parse("[columns]\nshop.id = text\nID = decimal(3)\nuser.seen = epoch_ms\n"
                                         "[lookup shop]\npath = s\non = id\n");
    ck_assert_int_eq(definition_declared(definition, NULL, "id")->type.scale, 3);
    ck_assert_int_eq(definition_declared(definition, "shop", "id")->type.kind, TYPE_TEXT);
    ck_assert_int_eq(definition_declared(definition, NULL, "user.seen")->epoch, EPOCH_MILLISECONDS);
    ck_assert_ptr_null(definition_declared(definition, NULL, "seen"));
}

TEST(only_what_a_build_reads_makes_a_difference)
{
    const Definition *plain = parse("[source]\npath=a\n[measures]\nn=count(*)\n");
    ck_assert(definition_equal(
        plain, parse("[cube]\nnotify = a@b\n# why\n[source]\n path = a\n[time]\n[measures]\nn = count(*)")));
    ck_assert(!definition_equal(plain, parse("[source]\npath=A\n[measures]\nn=count(*)\n")));
    ck_assert(!definition_equal(plain, parse("[source]\npath=a\n[measures]\nn=count(*)\n[cuboid all]\n")));
    ck_assert(definition_equal(parse(""), parse(definition_template())));
}

TEST(the_templates_examples_are_valid)
{
    g_autoptr(GRegex) example = g_regex_new("^# (?=\\[|\\w+( = |$))", G_REGEX_MULTILINE, 0, NULL);
    g_autofree char *text = g_regex_replace_literal(example, definition_template(), -1, 0, "", 0, NULL);
    const Definition *definition = parse(text);
    ck_assert(definition->lookup_count == 1 && definition->dimension_count == 3 && definition->measure_count == 4);
}

TEST(errors_give_line_cause_and_cure)
{
    static const char *const cases[][2] = {
        {"[sorce]", "cube.ini:1: cube.ini has no section \"sorce\"; did you mean \"source\"?"},
        {"[source]\npaht = a", "cube.ini:2: [source] has no key \"paht\"; did you mean \"path\"?"},
        {"[source]\npath = a\n[source]\nPATH = b", "cube.ini:4: [source] has \"path\" twice"},
        {"[source]\nformat = xls", "choose from csv, jsonl"},
        {"[source]\ndelimiter = ab", "cube.ini:2: \"ab\" cannot be the delimiter"},
        {"[source]\npath", "cube.ini:2: \"path\" has no value"},
        {"\n[source]\nkafka = host", "cube.ini:2: \"kafka\" and \"topic\" go together"},
        {"path = a", "cube.ini:1: \"path\" stands above the first section"},
        {"[lookup]", "[lookup] needs a name"},
        {"[lookup a]\npath = a", "cube.ini:1: this lookup has no \"on\""},
        {"[cuboid a]\n[cuboid A]", "cube.ini:2: [cuboid A] is on line 1 already"},
        {"[cuboid a]\ndimensions = a,,b", "cube.ini:2: a name is missing"},
        {"[cuboid a]\nbuckets = 0", "needs a whole number above 0"},
        {"[group a]\ndimensions = a, b\nhierarchy = a, b", "write hierarchy = a > b"},
        {"[columns]\na = varchar", "cube.ini:2: \"varchar\" is no type"},
        {"[time]\ncolumn = t\nzone = Mars/Base", "cube.ini:3:"},
        {"[time]\nzone = UTC", "cube.ini:2: [time] has a \"zone\" but no \"column\""},
        {"[dimensions]\nsort", "cube.ini:2: \"sort\" is a word of query paths"},
        {"[dimensions]\nquantity >= 25", "write NAME = EXPRESSION"},
        {"[extended]\nurl = a, b", "has one host"},
        {"[measures]\nsum(v)", "cube.ini:2: \"sum(v)\" has no value"},
        {"[measures]\n\nv = sum(", "cube.ini:3:"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        ASSERT_FAILS(try_parse(cases[i][0]), cases[i][1]);
}

TEST(names_match_in_any_case_and_are_quoted_where_needed)
{
    ck_assert(name_equal("Größe", "GRÖßE") && !name_equal("a", "ab") && !name_equal("\xff", "\xfe"));
    ck_assert_uint_eq(names_find((Names){(const char *[]){"ID", "id"}, 2}, "id"), 1);
    static const char *const names[][2] = {{"Price", "Price"},
                                           {"a b", "\"a b\""},
                                           {"from", "\"from\""},
                                           {"a.b", "\"a.b\""},
                                           {"5\" nail", "\"5\"\" nail\""}};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        ck_assert_str_eq(name_quote(test_arena, names[i][0]), names[i][1]);
        ck_assert_str_eq(name_unquote(test_arena, names[i][1]), names[i][0]);
    }
}
