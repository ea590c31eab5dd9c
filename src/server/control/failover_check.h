/*
 * failover_check.h
 *		Says whether a sink would go on after a failover.
 */
#ifndef KS_CONTROL_FAILOVER_CHECK_H
#define KS_CONTROL_FAILOVER_CHECK_H

#include "server/catalog/state.h"

typedef struct KsFailoverCheck
{
	int standbys;		 /* that stream from this primary; 1 on a standby, for itself */
	const char *problem; /* NULL if there is a standby, and each keeps the sink's place */
	const char *hint;
} KsFailoverCheck;

/* For the sink with this state, which may be NULL. */
extern KsFailoverCheck ks_failover_check(const KsState *state);

/* What each standby lacks, for any sink: a list of KsError, all warnings. */
extern List *ks_failover_check_standbys(void);

#endif
