# One Makefile for the whole tree. Each folder lists its own files in local.am.

AM_CPPFLAGS = -include config.h -I$(srcdir)/include -I$(srcdir)/src $(ENGINE_CFLAGS) $(CLIENT_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(CHECKING_CFLAGS)
ARFLAGS = cr
LDADD = libcuboidfs.a $(ENGINE_LIBS)

noinst_LIBRARIES = libcuboidfs.a
libcuboidfs_a_SOURCES = include/cuboidfs/error.h

bin_PROGRAMS = cuboidfs
cuboidfs_SOURCES =
cuboidfs_CPPFLAGS = $(AM_CPPFLAGS) $(FUSE_CFLAGS)
cuboidfs_LDADD = $(LDADD) $(FUSE_LIBS)

check_PROGRAMS =
EXTRA_PROGRAMS =
TESTS =
EXTRA_DIST =
CLEANFILES =

include src/base/local.am
include src/expr/local.am
include src/config/local.am
include src/source/local.am
include src/store/local.am
include src/aggregate/local.am
include src/cube/local.am
include src/build/local.am
include src/query/local.am
include src/service/local.am
include src/fs/local.am
include src/cli/local.am
include tests/local.am
include etc/local.am
