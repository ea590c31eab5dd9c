/*
 * repair_notes.h
 *		Has a sink's automatic repair started when the stream comes to a commit that calls for it.
 */
#ifndef KS_DECODE_REPAIR_NOTES_H
#define KS_DECODE_REPAIR_NOTES_H

#include "access/xact.h"
#include "access/xlogreader.h"
#include "utils/uuid.h"

/* Call for each record but a commit, to learn which transactions note a cause for this sink. */
extern void ks_repair_notes_watch(XLogReaderState *reader, const pg_uuid_t *sink_id);

/* Call for each commit, after ks_commits_watch().  The caller has the sink's slot. */
extern void ks_repair_notes_at_commit(const xl_xact_parsed_commit *commit);

#endif
