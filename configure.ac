AC_INIT([cuboidfs], [0.1.0])
AC_CONFIG_SRCDIR([src/base/error.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

: "${CFLAGS=-O2 -g}"
AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_LN_S

PKG_CHECK_MODULES([ENGINE], [glib-2.0 >= 2.68 inih libzstd liblz4 zlib libisal libxxhash libprotobuf-c yajl])
PKG_CHECK_MODULES([FUSE], [fuse3 >= 3.14])
AC_DEFINE([FUSE_USE_VERSION], [314], [The libfuse API that the code is written for.])
PKG_CHECK_MODULES([CHECK], [check])

AC_DEFUN([REQUIRE_LIBRARY], [AC_SEARCH_LIBS([$1], [$2], [], [AC_MSG_ERROR([lib$2 is missing; on Debian, install $3])])])
REQUIRE_LIBRARY([sqrt], [m], [libc6-dev])
REQUIRE_LIBRARY([dlopen], [dl], [libc6-dev])
REQUIRE_LIBRARY([roaring_bitmap_create], [roaring], [libroaring-dev])
REQUIRE_LIBRARY([pg_query_parse_protobuf], [pg_query], [libpg-query-dev])
REQUIRE_LIBRARY([snappy_compress], [snappy], [libsnappy-dev])

AC_CHECK_HEADERS([xlsxwriter.h])
AC_CHECK_HEADERS([curl/curl.h])
AC_CHECK_DECL([XXH3_64bits_dispatch], [AC_CHECK_LIB([xxhash], [XXH3_64bits_dispatch], [AC_DEFINE([HAVE_XXH_DISPATCH], [1],
  [Define if xxHash picks its vector instructions at run time.])])], [], [[#include <xxh_x86dispatch.h>]])

dnl These clients are loaded on first use, so only their headers are needed here.
PKG_CHECK_MODULES([CLIENT], [libpq rdkafka])
PKG_CHECK_MODULES([KAFKA], [rdkafka])
AC_ARG_WITH([duckdb], [AS_HELP_STRING([--with-duckdb=PREFIX], [read Parquet through PREFIX/lib/libduckdb.so])], [],
  [with_duckdb=no
   for prefix_tried in /usr /usr/local "$(cd "$srcdir" && pwd)/_build-duckdb"; do
     test -f "$prefix_tried/include/duckdb.h" && with_duckdb=$prefix_tried
   done])
AS_IF([test "$with_duckdb" != no],
  [test -f "$with_duckdb/include/duckdb.h" || AC_MSG_ERROR([$with_duckdb/include/duckdb.h is missing])
   CLIENT_CFLAGS="$CLIENT_CFLAGS -idirafter $with_duckdb/include"
   duckdb_library=$with_duckdb/lib/libduckdb.so
   test -f "$duckdb_library" || duckdb_library=libduckdb.so
   AC_DEFINE_UNQUOTED([DUCKDB_LIBRARY], ["$duckdb_library"], [Where Parquet's reader is loaded from.])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [CHECKING_CFLAGS=-Werror])
AC_ARG_WITH([sanitizer], [AS_HELP_STRING([--with-sanitizer=LIST], [build with -fsanitize=LIST])],
  [CHECKING_CFLAGS="$CHECKING_CFLAGS -fsanitize=$withval -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([CHECKING_CFLAGS])

# Given here because Automake would take the words of the call for tests.
AC_SUBST([MOUNT_TESTS], ['$(call from_source,tests/mount/test_*.py tests/cases/*.case)'])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
