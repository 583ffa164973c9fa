/* server.lock = zookeeper: the right to build a cube is an ephemeral node. Unlike a file lock, it passes on when its
 * holder is paused or cut off; the next holder then fences the old one out of the cube's folder. */
#pragma once

#include "service/catalog.h"

typedef struct ZookeeperLock ZookeeperLock;

/* Waits for any other holder. If the session is lost later, the task fails. */
ZookeeperLock *zookeeper_lock(const Entry *entry, const char *servers, Task *task, Error *error);
void zookeeper_unlock(ZookeeperLock *lock);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ZookeeperLock, zookeeper_unlock)
