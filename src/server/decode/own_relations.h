/*
 * own_relations.h
 *		Says which relations and files may be the sink's, at the WAL record in hand.
 *
 * table_cache.h answers that exactly, but only while a committed transaction is being decoded. This
 * answers as soon as a record is read, by the catalogs as they were committed then, and errs on the
 * side of the sink.  A relation is "own" if it is one of the sink's tables, or inherits from one.
 *
 * Unless a comment says otherwise, call this in no transaction but that of past.h, which it may
 * open.
 */
#ifndef KS_DECODE_OWN_RELATIONS_H
#define KS_DECODE_OWN_RELATIONS_H

#include "access/xact.h"
#include "replication/logical.h"

#include "server/base/compat.h"

/* What the changes in a file mean to the sink. */
typedef enum KsFileKind
{
	KS_FILE_NEEDED,	   /* they may be its own, or nothing can be told */
	KS_FILE_FOR_SINKS, /* WAL requests or table versions, each for the sink that it names */
	KS_FILE_OTHER,	   /* nothing, but they take ordinals */
	KS_FILE_UNCOUNTED, /* nothing at all: a catalog's, or the TOAST table's of another table */
} KsFileKind;

/* Call before reading begins, in a transaction or not.  Borrows the context for good. */
extern void ks_own_relations_start(LogicalDecodingContext *context);

/* The table cache has been given this table.  In a transaction or not. */
extern void ks_own_relations_add(Oid relid);

/* Let go of relations that are no longer own, when next asked.  In a transaction or not. */
extern void ks_own_relations_review(void);

/* Call for each record of running transactions. */
extern void ks_own_relations_note_running(TransactionId oldest_xid);

/* Call for each commit, before it is decoded. */
extern void ks_own_relations_note_commit(const xl_xact_parsed_commit *commit);

/* What a file of this database is.  That holds for a transaction with no DDL on own relations. */
extern KsFileKind ks_own_relations_file_kind(const KsFileLocator *file);

/* Could any of these invalidations be for an own relation? */
extern bool ks_own_relations_are_invalidated(const SharedInvalidationMessage *messages, int count);

/*
 * If they are known, and have changed since the last call: a new list of their OIDs.  Else false.
 * This leaves no transaction open.
 */
extern bool ks_own_relations_take_list(List **relids);

#endif
