/*
 * retention.h
 *		Deletes what has expired, and what dropped topics have left.
 */
#ifndef KB_RETENTION_H
#define KB_RETENTION_H

/* Do a short stretch of work, if any is due.  Returns when to call again. */
extern int64 kb_retention_run(void);

#endif
