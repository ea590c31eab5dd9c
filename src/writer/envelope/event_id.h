/*
 * event_id.h
 *		Gives each message an id that stays the same if it is sent again.
 */
#ifndef KS_ENVELOPE_EVENT_ID_H
#define KS_ENVELOPE_EVENT_ID_H

#include "common/base/print.h"
#include "common/batch/change.h"

#define KS_EVENT_ID_BYTES 38

/* "number" tells apart the messages of one change.  The result points into "text". */
extern KsBytes ks_event_id(char text[KS_EVENT_ID_BYTES], const KsTransaction *transaction,
						   const KsChange *change, uint32_t number);

/*
 * A text of the same form as a change's id, for a scanned row too, by which the messages of one key
 * sort from the oldest to the newest.  The result points into "text".
 */
extern KsBytes ks_event_sequence(char text[KS_EVENT_ID_BYTES], const KsTransaction *transaction,
								 const KsChange *change, uint32_t number);

/* Print the UUID of version 5 for that id, in the namespace of events.  Points into "text". */
extern KsBytes ks_event_uuid(char text[KS_PRINT_BYTES], KsBytes event_id);

#endif
