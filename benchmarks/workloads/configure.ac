AC_INIT([sample], [1.0])
AC_CONFIG_HEADERS([config.h])
AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_C_BIGENDIAN
AC_C_INLINE
AC_CHECK_HEADERS([fcntl.h limits.h poll.h pthread.h sys/epoll.h sys/event.h sys/mman.h windows.h])
AC_CHECK_TYPES([ptrdiff_t, ssize_t])
AC_CHECK_SIZEOF([long])
AC_CHECK_MEMBERS([struct stat.st_mtim])
AC_SEARCH_LIBS([cos], [m])
AC_CHECK_FUNCS([clock_gettime getrandom kqueue memmem mmap pipe2 strlcpy strndup])
AC_OUTPUT
