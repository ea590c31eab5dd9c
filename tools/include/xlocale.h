/*
 * xlocale.h
 *		Stands in for a header that glibc 2.26 dropped.
 *
 * The headers of a server that was built against an older glibc still include it.
 */
#include <locale.h>
