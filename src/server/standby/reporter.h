/*
 * reporter.h
 *		Tells the server that a standby streams from which sinks could go on there.
 */
#ifndef KS_STANDBY_REPORTER_H
#define KS_STANDBY_REPORTER_H

#include "datatype/timestamp.h"

/* For the launcher: have this server's report sent, unless its present walsender has it. */
extern void ks_reporter_tend(TimestampTz now);

/* Is this standby connected to a server, to get WAL from it? */
extern bool ks_reporter_is_streaming(void);

/* End an attempt that is under way. */
extern void ks_reporter_stop(void);

#endif
