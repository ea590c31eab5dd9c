/*
 * home_marker.h
 *		Remembers that a sink's slot has been on this server, even after the slot is gone.
 */
#ifndef KS_SLOT_HOME_MARKER_H
#define KS_SLOT_HOME_MARKER_H

typedef struct KsHomeMarker
{
	bool exists;	/* and was written on the current timeline */
	bool has_moved; /* it was written on another host, or in another data directory */
} KsHomeMarker;

/* What the marker of this slot says.  Not on a standby. */
extern KsHomeMarker ks_home_marker_read(const char *slot_name);

/*
 * Write it, in a transaction.  One that has moved is left as it is, unless Kafka has "confirmed"
 * that this server is the original.
 */
extern void ks_home_marker_write(const char *slot_name, bool confirmed);

/* Remove it, if there is one. */
extern void ks_home_marker_remove(const char *slot_name);

/* Remove those of all the sinks in this database, in a transaction. */
extern void ks_home_marker_remove_all(void);

#endif
