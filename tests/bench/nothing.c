/* A FUSE daemon that does nothing, as the floor under a read:  nothing FOLDER
 * Every name is a small file in the kernel's cache, which like a result is looked up at each open. */
#include <fuse_lowlevel.h>
#include <stdlib.h>

static const char content[] = "nothing\n";

static void on_lookup(fuse_req_t req, fuse_ino_t parent, const char *name)
{
    (void)name;
    struct stat attributes = {.st_mode = S_IFREG | 0444, .st_nlink = 1, .st_size = sizeof content - 1};
    fuse_reply_entry(req, &(struct fuse_entry_param){.ino = parent + 1, .attr = attributes, .attr_timeout = 1e6});
}

static void on_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
    (void)id;
    file->keep_cache = file->noflush = 1;
    fuse_reply_open(req, file);
}

static void on_read(fuse_req_t req, fuse_ino_t id, size_t bytes, off_t offset, struct fuse_file_info *file)
{
    (void)id, (void)bytes, (void)offset, (void)file;
    fuse_reply_buf(req, content, sizeof content - 1);
}

int main(int count, char **words)
{
    static const struct fuse_lowlevel_ops operations = {.lookup = on_lookup, .open = on_open, .read = on_read};
    struct fuse_args arguments = FUSE_ARGS_INIT(1, words);
    struct fuse_session *session = fuse_session_new(&arguments, &operations, sizeof operations, NULL);
    if (count != 2 || !session || fuse_session_mount(session, words[1]) != 0)
        return EXIT_FAILURE;
    return fuse_session_loop(session) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
