/*
 * progress_record.c
 *		Writes and reads progress records.
 *
 * A record is JSON, so that an operator can read the topic.  It is a stored
 * format: optional fields may be added at the end, and any other change needs a
 * new version number and a reader for the old one.  Only we write it, in one
 * fixed order, so sscanf() can read it.
 */
#include "common/ipc/progress_record.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_RECORD_BYTES 1024

#define RECORD_FORMAT(slot_name) \
	"{\"version\":1,\"system_identifier\":\"%" PRIu64 "\",\"database_oid\":%u," \
	"\"slot\":\"" slot_name "\",\"timeline\":%u,\"token\":\"%" PRIx64 "\",\"epoch\":%" PRIu64 \
	",\"commit_lsn\":\"%X/%X\",\"commit_crc\":%u,\"ordinal\":\"%" PRIu64 "\",\"scan\":%u," \
	"\"scan_ordinal\":%" PRIu64 ",\"scan_rows\":%" PRIu64
#define RECORD_FIELDS 13

#define MARK_FORMAT "%X/%X:%" PRIu64

static const char *const mark_openings[KS_PROGRESS_MARKS] = {
	[KS_LAST_DEAD_LETTER] = ",\"last_letter\":\"",
	[KS_LAST_SCAN_DEAD_LETTER] = ",\"last_scan_letter\":\"",
	[KS_LAST_SPLIT] = ",\"last_split\":\"",
};

#define NEEDED_OPENING ",\"needed_lsn\":\""
#define SCAN_NEEDED_OPENING ",\"scan_needed_lsn\":\""

static void
put_optional_lsn(KsBuffer *out, const char *opening, uint64_t lsn)
{
	char text[MAX_RECORD_BYTES];

	if (lsn == 0)
		return;
	snprintf(text, sizeof(text), "%s%X/%X\"", opening, (uint32_t) (lsn >> 32), (uint32_t) lsn);
	ks_buffer_append_string(out, text);
}

/* False if the field is there and malformed. */
static bool
get_optional_lsn(const char *text, const char *opening, uint64_t *lsn)
{
	const char *field = strstr(text, opening);
	uint32_t high = 0;
	uint32_t low = 0;

	if (field != NULL && sscanf(field + strlen(opening), "%X/%X", &high, &low) != 2)
		return false;
	*lsn = (uint64_t) high << 32 | low;
	return true;
}

void
ks_encode_progress_record(KsBuffer *out, const KsProgressRecord *record)
{
	const KsPosition *position = &record->position;
	char text[MAX_RECORD_BYTES];

	snprintf(text, sizeof(text), RECORD_FORMAT("%s"), record->system_identifier,
			 record->database_oid, record->slot_name, record->timeline, record->token,
			 record->epoch, (uint32_t) (position->commit_lsn >> 32),
			 (uint32_t) position->commit_lsn, position->commit_crc, position->commit_ordinal,
			 position->scan_number, position->scan_ordinal, position->scan_rows);
	ks_buffer_append_string(out, text);
	for (int i = 0; i < KS_PROGRESS_MARKS; i++)
	{
		KsChangeId mark = record->marks[i];

		if (mark.lsn_or_scan == 0)
			continue;
		snprintf(text, sizeof(text), "%s" MARK_FORMAT "\"", mark_openings[i],
				 (uint32_t) (mark.lsn_or_scan >> 32), (uint32_t) mark.lsn_or_scan, mark.ordinal);
		ks_buffer_append_string(out, text);
	}
	put_optional_lsn(out, NEEDED_OPENING, record->needed_lsn);
	put_optional_lsn(out, SCAN_NEEDED_OPENING, record->scan_needed_lsn);
	ks_buffer_append_char(out, '}');
}

bool
ks_decode_progress_record(KsBytes bytes, KsProgressRecord *record)
{
	KsPosition *position = &record->position;
	char text[MAX_RECORD_BYTES] = "";
	uint32_t high;
	uint32_t low;

	*record = (KsProgressRecord){0};
	if (bytes.data == NULL || bytes.length >= sizeof(text))
		return false;
	memcpy(text, bytes.data, bytes.length);
	if (sscanf(text, RECORD_FORMAT("%63[a-z0-9_]"), &record->system_identifier,
			   &record->database_oid, record->slot_name, &record->timeline, &record->token,
			   &record->epoch, &high, &low, &position->commit_crc, &position->commit_ordinal,
			   &position->scan_number, &position->scan_ordinal,
			   &position->scan_rows) != RECORD_FIELDS)
		return false;
	position->commit_lsn = (uint64_t) high << 32 | low;

	/* Version 0.1.0 wrote no marks. */
	if (ks_position_splits_transaction(position))
		record->marks[KS_LAST_SPLIT] = ks_position_change_id(position, false);
	for (int i = 0; i < KS_PROGRESS_MARKS; i++)
	{
		const char *field = strstr(text, mark_openings[i]);
		KsChangeId *mark = &record->marks[i];

		if (field == NULL)
			continue;
		if (sscanf(field + strlen(mark_openings[i]), MARK_FORMAT, &high, &low, &mark->ordinal) != 3)
			return false;
		mark->lsn_or_scan = (uint64_t) high << 32 | low;
	}
	return get_optional_lsn(text, NEEDED_OPENING, &record->needed_lsn) &&
		   get_optional_lsn(text, SCAN_NEEDED_OPENING, &record->scan_needed_lsn);
}
