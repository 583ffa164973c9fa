#include "cli/commands.h"
#include "fs/fs.h"

#include <err.h>
#include <getopt.h>
#include <glib.h>
#include <malloc.h>
#include <stdio.h>

enum { EXIT_USAGE = 2, USAGE_WIDTH = 36 };

typedef struct {
    const char *name;
    const char *arguments; /* one word for each */
    const char *summary;
    int (*run)(char **arguments);
    bool is_hidden;
} Command;

static int unmount(char **arguments)
{
    return fs_unmount(arguments[0]);
}

static const Command commands[] = {
    {"unmount", "DIR", "let running work end, then unmount", unmount, false},
    {"build", "STORE CUBE", "bring a cube up to date", command_build, false},
    {"query", "STORE CUBE PATH", "print a result, such as by/region.csv", command_query, false},
    {"sql", "STORE TEXT", "print the result of a SELECT as CSV", command_sql, false},
    {"check", "STORE", "verify every checksum", command_check, false},
    {"import-kylin", "FOLDER STORE", "convert Apache Kylin's cubes and settings", command_import_kylin, false},
    {"spark-task", "ROUND INDEX THREADS", "what Spark's executors run", command_spark_task, true},
};

static void print_usage_line(FILE *to, const char *first, const char *rest, const char *summary)
{
    fprintf(to, "  cuboidfs %s %-*s %s\n", first, USAGE_WIDTH - (int)strlen(first), rest, summary);
}

static int print_help(FILE *to, int status)
{
    fputs("OLAP cubes as a filesystem.\n\nUsage:\n", to);
    print_usage_line(to, "STORE", "DIR [-f] [-o OPTION,...]", "mount STORE on DIR, making both if need be");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (!commands[i].is_hidden)
            print_usage_line(to, commands[i].name, commands[i].arguments, commands[i].summary);
    fputs("\nOptions:\n"
          "  -f              stay in the foreground\n"
          "  -o ro           answer queries only\n"
          "  -o allow_other  let in the users whom the access settings name\n"
          "  -h, --help      print this help\n"
          "  -V, --version   print the version\n"
          "\nA mount explains itself in DIR/README. See also: man cuboidfs\n",
          to);
    return status;
}

static int run_command(const Command *command, char **arguments)
{
    g_auto(GStrv) wanted = g_strsplit(command->arguments, " ", 0);
    bool wants_help = arguments[0] && (strcmp(arguments[0], "--help") == 0 || strcmp(arguments[0], "-h") == 0);
    if (!wants_help && g_strv_length(arguments) == g_strv_length(wanted))
        return command->run(arguments);
    FILE *to = wants_help ? stdout : stderr;
    fputs("Usage:\n", to);
    print_usage_line(to, command->name, command->arguments, command->summary);
    return wants_help ? EXIT_SUCCESS : EXIT_USAGE;
}

static int run_mount(int count, char **words)
{
    static const struct option long_options[] = {
        {"help", no_argument, NULL, 'h'}, {"version", no_argument, NULL, 'V'}, {0}};
    g_autoptr(GString) options = g_string_new(NULL);
    bool foreground = false;
    for (int letter; (letter = getopt_long(count, words, "fo:hV", long_options, NULL)) != -1;) {
        if (letter == 'f')
            foreground = true;
        else if (letter == 'o')
            g_string_append_printf(options, "%s,", optarg);
        else if (letter == 'V')
            return puts(PACKAGE_STRING) < 0;
        else
            return letter == 'h' ? print_help(stdout, EXIT_SUCCESS) : print_help(stderr, EXIT_USAGE);
    }
    if (count - optind > 2)
        warnx("there is no command \"%s\"", words[optind]);
    if (count - optind != 2)
        return print_help(stderr, EXIT_USAGE);
    return fs_mount(&(FsMount){words[optind], words[optind + 1], options->str, foreground});
}

static int dispatch(int count, char **words)
{
    /* umount(8) runs its helper with the folder first, then flags that mean nothing here. */
    if (count > 1 && g_str_has_suffix(words[0], "umount.fuse." FS_SUBTYPE))
        return fs_unmount(words[1]);
    for (size_t i = 0; count > 1 && i < G_N_ELEMENTS(commands); i++)
        if (strcmp(words[1], commands[i].name) == 0)
            return run_command(&commands[i], words + 2);
    return run_mount(count, words);
}

/* Fresh pages are slow to touch, so a query's scratch and result should come from what the last one freed. */
static void keep_freed_memory(void)
{
    mallopt(M_MMAP_THRESHOLD, 2 << 20);
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
    mallopt(M_TOP_PAD, 2 << 20); /* what a trim leaves */
}

int main(int count, char **words)
{
    keep_freed_memory();
    int status = dispatch(count, words);
    if (fflush(stdout) != 0)
        err(EXIT_FAILURE, "cannot write the output");
    return status;
}
