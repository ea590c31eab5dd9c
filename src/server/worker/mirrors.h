/*
 * mirrors.h
 *		What a repair can make right of all that a sink has sent.  Both need a transaction.
 */
#ifndef KS_WORKER_MIRRORS_H
#define KS_WORKER_MIRRORS_H

#include "server/catalog/definition.h"

/* The cause of repair when two at-least-once writers have been at work side by side. */
#define KS_OTHER_WRITER_CAUSE "another copy of this database has written to it"

/* Record a cause for each of the sink's tables that is a mirror, or turns out to be one. */
extern void ks_mirrors_note_repair(const KsSinkDef *sink, const char *cause);

/* Is every table a mirror, and has the sink sent to no other topic that rows or emit() chose? */
extern bool ks_mirrors_are_all_it_sends(const KsSinkDef *sink);

#endif
