/*
 * standbys.h
 *		Says how far this server's standbys have come, and when it ceased to be one itself.
 */
#ifndef KS_SLOT_STANDBYS_H
#define KS_SLOT_STANDBYS_H

#include "access/xlogdefs.h"

/*
 * How far every standby has flushed the WAL; the highest LSN if there is none.  A standby is known
 * by its physical slot, or else only while it is connected.
 */
extern XLogRecPtr ks_standbys_flushed_lsn(void);

/*
 * When the current timeline began, in milliseconds since 1970.  It must not be the first timeline.
 * If the server's files have been copied since, this may be the time of that.
 */
extern int64 ks_standbys_promoted_unix_ms(void);

#endif
