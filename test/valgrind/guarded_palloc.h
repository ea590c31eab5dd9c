/*
 * guarded_palloc.h
 *		Makes the extensions' own allocations visible to Valgrind in a stock server.
 *
 * A memory context carves small chunks out of large blocks, and unless the
 * server was built with USE_VALGRIND, memcheck knows only the blocks.  But a
 * chunk of over 8 kB gets a block of its own from malloc(), which is freed with
 * it.  So each request is padded beyond that size, and the padding is marked as
 * out of bounds.  Overruns, reads of what was never written, and uses after
 * pfree() or after a context's reset are then all found.
 *
 * tools/valgrind.sh has the compiler read this ahead of every source file, so
 * that palloc.h declares the names that are defined here.
 */
#ifndef KS_GUARDED_PALLOC_H
#define KS_GUARDED_PALLOC_H

#include <stddef.h>
#include <valgrind/memcheck.h>

#define GUARD_BYTES (8192 + 8)

struct MemoryContextData;

extern void *palloc(size_t bytes);
extern void *palloc0(size_t bytes);
extern void *palloc_extended(size_t bytes, int flags);
extern void *repalloc(void *chunk, size_t bytes);
extern void *repalloc_huge(void *chunk, size_t bytes);
extern void *MemoryContextAlloc(struct MemoryContextData *context, size_t bytes);
extern void *MemoryContextAllocZero(struct MemoryContextData *context, size_t bytes);
extern void *MemoryContextAllocHuge(struct MemoryContextData *context, size_t bytes);
extern void *MemoryContextAllocExtended(struct MemoryContextData *context, size_t bytes, int flags);

static inline void *
add_guard(char *chunk, size_t bytes)
{
	if (chunk != NULL)
		(void) VALGRIND_MAKE_MEM_NOACCESS(chunk + bytes, GUARD_BYTES);
	return chunk;
}

/* A chunk that has grown has its old guard within it. */
static inline void *
move_guard(char *chunk, size_t bytes)
{
	size_t old_guard;

	VALGRIND_DISABLE_ERROR_REPORTING;
	old_guard = VALGRIND_CHECK_MEM_IS_ADDRESSABLE(chunk, bytes);
	VALGRIND_ENABLE_ERROR_REPORTING;
	if (old_guard != 0)
		(void) VALGRIND_MAKE_MEM_UNDEFINED(old_guard, (size_t) chunk + bytes - old_guard);
	return add_guard(chunk, bytes);
}

/* Each function's size is its parameter "bytes", which "padded" stands for among the arguments. */
#define DEFINE_GUARDED(function, guard, parameters, arguments) \
	static inline void *guarded_##function parameters \
	{ \
		size_t padded = bytes + GUARD_BYTES; \
\
		return guard(function arguments, bytes); \
	}

/* clang-format off */
DEFINE_GUARDED(palloc, add_guard, (size_t bytes), (padded))
DEFINE_GUARDED(palloc0, add_guard, (size_t bytes), (padded))
DEFINE_GUARDED(palloc_extended, add_guard, (size_t bytes, int flags), (padded, flags))
DEFINE_GUARDED(repalloc, move_guard, (void *chunk, size_t bytes), (chunk, padded))
DEFINE_GUARDED(repalloc_huge, move_guard, (void *chunk, size_t bytes), (chunk, padded))
DEFINE_GUARDED(MemoryContextAlloc, add_guard,
			   (struct MemoryContextData *context, size_t bytes), (context, padded))
DEFINE_GUARDED(MemoryContextAllocZero, add_guard,
			   (struct MemoryContextData *context, size_t bytes), (context, padded))
DEFINE_GUARDED(MemoryContextAllocHuge, add_guard,
			   (struct MemoryContextData *context, size_t bytes), (context, padded))
DEFINE_GUARDED(MemoryContextAllocExtended, add_guard,
			   (struct MemoryContextData *context, size_t bytes, int flags), (context, padded, flags))
/* clang-format on */

#define palloc guarded_palloc
#define palloc0 guarded_palloc0
#define palloc_extended guarded_palloc_extended
#define repalloc guarded_repalloc
#define repalloc_huge guarded_repalloc_huge
#define MemoryContextAlloc guarded_MemoryContextAlloc
#define MemoryContextAllocZero guarded_MemoryContextAllocZero
#define MemoryContextAllocHuge guarded_MemoryContextAllocHuge
#define MemoryContextAllocExtended guarded_MemoryContextAllocExtended

#endif
