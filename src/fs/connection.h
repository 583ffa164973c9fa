/* Messages to and from the kernel. The first exchange asks for two features that libfuse 3.14 cannot. */
#pragma once

#include <fuse_lowlevel.h>
#include <stdbool.h>

/* Answers INIT on a mounted session. `maps_direct_files`: whether a file that bypasses the page cache can still be
 * mapped, as from Linux 6.6. */
bool connection_greet(struct fuse_session *session, bool *maps_direct_files);

/* read(2) for a request. The caller then sees all that other threads did before their replies. */
ssize_t connection_read(int fd, void *buffer, size_t bytes);
