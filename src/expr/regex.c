/* Regular expressions, by PCRE, and SIMILAR TO. A pattern is a constant, and is compiled once. */
#include "expr/function.h"

/* A pattern that backtracks without end fails within some milliseconds. */
#define STEP_LIMIT "(*LIMIT_MATCH=2000000)"

static void drop_regex(void *regex)
{
    g_regex_unref(regex);
}

static const Expr *compile(Binder *binder, Expr *call, const char *pattern, const char *flags)
{
    if (!pattern || !flags)
        return NULL;
    if (flags[strspn(flags, "gic")]) {
        error_set(binder->error, ERROR_UNSUPPORTED, "of the flags \"%s\", only g, i and c are supported", flags);
        return NULL;
    }
    g_autoptr(GError) cause = NULL;
    GRegex *regex = g_regex_new(arena_printf(binder->arena, STEP_LIMIT "%s", pattern),
                                G_REGEX_OPTIMIZE | G_REGEX_DOTALL | G_REGEX_DOLLAR_ENDONLY |
                                    (strchr(flags, 'i') ? G_REGEX_CASELESS : 0),
                                0, &cause);
    if (!regex) {
        const char *reason = strrchr(cause->message, ':');
        error_set(binder->error, ERROR_INVALID, "\"%.200s\" is no regular expression%s", pattern, reason ? reason : "");
        return NULL;
    }
    call->prepared = arena_own(binder->arena, regex, drop_regex);
    return call;
}

static const char *optional_text(Binder *binder, const Expr *call, size_t index, const char *noun)
{
    return index < call->arg_count ? bind_constant_text(binder, call, call->args[index], noun) : "";
}

/* The flags are the last operand that the function can take, if that is text. */
static const Expr *bind_pattern(Binder *binder, Expr *call, const Expr **args)
{
    const char *takes = call->function->takes;
    size_t last = strlen(takes) - 2;
    const char *flags = g_str_has_suffix(takes, "?s") ? optional_text(binder, call, last, "flags") : "";
    return compile(binder, call, bind_constant_text(binder, call, args[1], "pattern"), flags);
}

static bool check_match(const Batch *batch, const GError *cause)
{
    if (cause)
        return error_set(batch->error, ERROR_LIMIT, "a regular expression takes too many steps for some row");
    return batch_check(batch);
}

static bool match(const Expr *call, const Batch *batch, Slice text, GMatchInfo **found)
{
    g_autoptr(GError) cause = NULL;
    g_regex_match_full(call->prepared, text.length ? text.data : "", (gssize)text.length, 0, 0, found, &cause);
    return check_match(batch, cause);
}

ROW(matches_row)
{
    g_autoptr(GMatchInfo) found = NULL;
    bool ok = match(call, batch, args[0].text, &found);
    result->integer = ok && g_match_info_matches(found);
    return ok;
}

/* Group 0 is the whole match. */
static bool find_group(const Expr *call, const Batch *batch, Slice text, Int128 group, Value *result)
{
    g_autoptr(GMatchInfo) found = NULL;
    int start = -1, end = -1;
    if (group < 0 || group > g_regex_get_capture_count(call->prepared))
        return error_set(batch->error, ERROR_INVALID, "the pattern of \"%s\" has no such group", call->name);
    if (!match(call, batch, text, &found))
        return false;
    result->is_null =
        !g_match_info_matches(found) || !g_match_info_fetch_pos(found, (int)group, &start, &end) || start < 0;
    result->text = end > start ? (Slice){text.data + start, (size_t)(end - start)} : slice_of("");
    return true;
}

/* Gives the first group, if the pattern has any. */
ROW(extract_row)
{
    Int128 group = call->arg_count > 2 ? args[2].integer : g_regex_get_capture_count(call->prepared) > 0;
    bool ok = find_group(call, batch, args[0].text, group, result);
    result->is_null = result->is_null && strcmp(call->name, "regexp_extract") != 0;
    return ok;
}

ROW(regexp_substr_row)
{
    return find_group(call, batch, args[0].text, 0, result);
}

/* In the replacement, \1 to \9 stand for groups, and \0 and \& for the match. */
static void append_replacement(GString *out, Slice replacement, const GMatchInfo *found)
{
    for (const char *at = replacement.data, *end = at + replacement.length; at < end; at++) {
        bool is_escape = *at == '\\' && at + 1 < end && (g_ascii_isdigit(at[1]) || at[1] == '&' || at[1] == '\\');
        at += is_escape;
        if (!is_escape || *at == '\\') {
            g_string_append_c(out, *at);
            continue;
        }
        g_autofree char *group = g_match_info_fetch(found, *at == '&' ? 0 : *at - '0');
        if (group && out->len <= TEXT_RESULT_MAX)
            g_string_append(out, group);
    }
}

ROW(regexp_replace_row)
{
    Slice text = args[0].text.length ? args[0].text : slice_of("");
    bool replaces_all = call->arg_count > 3 && memchr(args[3].text.data, 'g', args[3].text.length);
    g_autoptr(GMatchInfo) found = NULL;
    g_autoptr(GError) cause = NULL;
    g_autoptr(GString) out = g_string_new(NULL);
    int start = 0, done = 0;
    bool ok = match(call, batch, text, &found);
    for (bool goes_on = ok && g_match_info_matches(found); goes_on && out->len <= TEXT_RESULT_MAX;) {
        int before = done;
        g_match_info_fetch_pos(found, 0, &start, &done);
        g_string_append_len(out, text.data + before, MAX(start - before, 0));
        append_replacement(out, args[2].text, found);
        goes_on = replaces_all && g_match_info_next(found, &cause);
        ok = check_match(batch, cause);
        goes_on = goes_on && ok;
    }
    g_string_append_len(out, text.data + done, (gssize)text.length - done);
    return ok && text_copy(batch, (Slice){out->str, out->len}, result);
}

/* In SIMILAR TO, % and _ are as in LIKE, and the dot and the anchors are plain characters. */
static const Expr *bind_similar(Binder *binder, Expr *call, const Expr **args)
{
    const char *at = bind_constant_text(binder, call, args[1], "pattern");
    const char *escape = call->arg_count > 2 ? optional_text(binder, call, 2, "escape") : "\\";
    if (!at || !escape)
        return NULL;
    g_autoptr(GString) pattern = g_string_new("^(?:");
    for (bool in_class = false; *at; at++) {
        bool is_escaped = *escape && g_str_has_prefix(at, escape) && at[strlen(escape)];
        at += is_escaped ? strlen(escape) : 0;
        if (is_escaped ? g_ascii_ispunct(*at) : *at == '\\' || (!in_class && strchr(".^$", *at)))
            g_string_append_c(pattern, '\\');
        if (!is_escaped && !in_class && (*at == '%' || *at == '_'))
            g_string_append(pattern, *at == '%' ? ".*" : ".");
        else
            g_string_append_c(pattern, *at);
        if (!is_escaped && (*at == '[' || *at == ']'))
            in_class = *at == '[';
    }
    return compile(binder, call, g_string_append(pattern, ")$")->str, "");
}

const Function regex_functions[] = {
    {"regexp_like", "ss?s", 'b', bind_pattern, .row = matches_row},
    {"regexp_extract", "ss?i", 's', bind_pattern, .row = extract_row},
    {"substring matching", "ss", 's', bind_pattern, .row = extract_row},
    {"regexp_substr", "ss", 's', bind_pattern, .row = regexp_substr_row},
    {"regexp_replace", "sss?s", 's', bind_pattern, .row = regexp_replace_row},
    {"similar to", "ss?s", 'b', bind_similar, .row = matches_row},
    {0},
};
