/*
 * progress.c
 *		Writes, reads and judges progress records.
 *
 * A record is JSON, so that an operator can read the topic.  It is a stored
 * format: a change of fields needs a new version number, and a reader for the
 * old one.  Only we write it, in one fixed order, so sscanf() can read it.
 */
#include "postgres.h"

#include "access/xlog.h"

#include "server/decode/wal.h"
#include "server/worker/progress.h"
#include "server/worker/worker.h"

#define MAX_RECORD_BYTES 512

#define IDENTITY_FORMAT \
	"{\"version\":1,\"system_identifier\":\"%llu\",\"database_oid\":%u,\"slot\":\"%s\","

#define POSITION_FORMAT \
	"\"timeline\":%u,\"token\":\"%llx\",\"epoch\":%llu,\"commit_lsn\":\"%X/%X\"," \
	"\"commit_crc\":%u,\"ordinal\":\"%llu\",\"scan\":%u,\"scan_ordinal\":%llu,\"scan_rows\":%llu}"

typedef unsigned long long ull;

static int
write_identity(char *text, const KsState *state)
{
	return snprintf(text, MAX_RECORD_BYTES, IDENTITY_FORMAT, (ull) state->system_identifier,
					state->database_oid, state->slot_name);
}

void
ks_progress_encode(KsBuffer *out, const KsPosition *position, uint64 epoch)
{
	char text[MAX_RECORD_BYTES];
	int length = write_identity(text, ks_worker.state);

	snprintf(text + length, sizeof(text) - length, POSITION_FORMAT, GetWALInsertionTimeLine(),
			 (ull) ks_worker.state->token, (ull) epoch, LSN_FORMAT_ARGS(position->commit_lsn),
			 position->commit_crc, (ull) position->commit_ordinal, position->scan_number,
			 (ull) position->scan_ordinal, (ull) position->scan_rows);
	out->length = 0;
	ks_buffer_append_string(out, text);
}

KsProgress
ks_progress_decode(const KsState *state, KsBytes record)
{
	char identity[MAX_RECORD_BYTES];
	char text[MAX_RECORD_BYTES] = "";
	int length = write_identity(identity, state);
	KsPosition position = {0};
	uint32 timeline;
	uint32 lsn_high;
	uint32 lsn_low;
	ull token;
	ull epoch;
	ull ordinal;
	ull scan_ordinal;
	ull scan_rows;

	if (record.length >= sizeof(text))
		return (KsProgress){0};
	memcpy(text, record.data, record.length);
	if (strncmp(text, identity, length) != 0 ||
		sscanf(text + length, POSITION_FORMAT, &timeline, &token, &epoch, &lsn_high, &lsn_low,
			   &position.commit_crc, &ordinal, &position.scan_number, &scan_ordinal,
			   &scan_rows) != 10)
		return (KsProgress){0};

	position.commit_lsn = (uint64) lsn_high << 32 | lsn_low;
	position.commit_ordinal = ordinal;
	position.scan_ordinal = scan_ordinal;
	position.scan_rows = scan_rows;
	return (KsProgress){.is_ours = true, .token = token, .epoch = epoch, .position = position};
}

bool
ks_progress_is_rivals(const KsProgress *progress, const KsState *state, bool is_last)
{
	if (!progress->is_ours)
		return true;
	if (progress->token == state->token || progress->token == state->inherited_token)
		return false;
	return is_last || KS_TOKEN_ATTEMPT(progress->token) >= KS_TOKEN_ATTEMPT(state->inherited_token);
}

bool
ks_progress_is_in_history(const KsProgress *progress, XLogRecPtr slot_lsn)
{
	const KsPosition *position = &progress->position;

	/* The slot only ever moves after this check, so what lies before it is our past. */
	if (position->commit_lsn < slot_lsn)
		return true;
	return position->commit_crc == 0
			   ? position->commit_lsn < GetFlushRecPtr(NULL)
			   : ks_wal_has_record(position->commit_lsn, position->commit_crc);
}
