/*
 * resync.h
 *		Sends a sink's rows again.
 *
 * Each checks the current user's privileges, and takes effect when the transaction commits.
 */
#ifndef KS_COMMANDS_RESYNC_H
#define KS_COMMANDS_RESYNC_H

/*
 * Start the sink afresh on a new slot, giving up the changes that it has not delivered.  With
 * "snapshot", its tables are scanned as their options say.  Without "take_over", a copy is refused
 * if it would write where its original does.
 */
extern void ks_resync_sink(const char *name, bool snapshot, bool take_over);

/* Scan one of the sink's tables, or with InvalidOid all, while its changes go on being sent. */
extern void ks_resync_snapshot(const char *name, Oid relid);

#endif
