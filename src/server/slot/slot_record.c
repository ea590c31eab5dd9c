/*
 * slot_record.c
 *		Writes the state of our slots to the WAL, and reads it back.
 *
 * Each record lists them all, so the last one is all that a standby has to know.  It is written
 * ahead of any vacuum that its positions allow.  So wherever a standby's WAL ends, the last record
 * before that describes slots whose rows are still there, and none that is ahead of the WAL.  No
 * standby needs hot_standby_feedback for that.
 *
 * A catalog_xmin in the record may be older than the one that vacuum has obeyed.  That does no
 * harm: it is the confirmed position that decides which rows decoding needs.
 *
 * If transactions were running at a slot's restart_lsn, decoding starts there from a snapshot in
 * pg_logical/snapshots, and without it would skip commits.  Only decoding makes those files, so
 * the record carries them.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "common/hashfn.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

#include "server/catalog/wal_note.h"
#include "server/slot/custody.h"
#include "server/slot/slot_info.h"
#include "server/slot/slot_record.h"
#include "server/slot/wal.h"

#define SNAPSHOT_PATH_FORMAT "pg_logical/snapshots/%X-%X.snap"

/* Records that only bring positions up to date keep this distance, and this rate. */
#define REFRESH_MS 1000
#define REFRESH_BYTES_PER_MS 4

/* The places follow, and then the snapshots. */
typedef struct Header
{
	uint32 kind;
	TimeLineID timeline;
	uint32 nplaces;
	uint32 snapshot_bytes;
} Header;

/* The last record since the server started; all zeros if there is none. */
typedef struct LastRecord
{
	LWLock *lock; /* covers the rest, and keeps records in the order in which slots were read */
	XLogRecPtr end_lsn;
	TimestampTz refresh_at;
	uint64 digest;
} LastRecord;

/* NULL unless the library was preloaded. */
static LastRecord *last;

Size
ks_slot_record_memory_bytes(void)
{
	return sizeof(LastRecord);
}

void
ks_slot_record_attach(LWLock *lock)
{
	bool found;

	last = ShmemInitStruct("kafka_sink slot record", sizeof(LastRecord), &found);
	if (!found)
		*last = (LastRecord){.lock = lock};
}

/*
 * The server invalidates a slot with no word to us, and vacuum may then take its rows.  So one that
 * the next checkpoint would invalidate has no place.
 */
static KsSlotPlace
place_of(const KsSlotInfo *slot)
{
	KsSlotPlace place = {.name = slot->name, .database = slot->database};

	if (slot->invalidated || slot->confirmed_lsn == InvalidXLogRecPtr ||
		ks_wal_is_past_slot_limit(slot->restart_lsn))
		return place;
	place.catalog_xmin = slot->catalog_xmin;
	place.restart_lsn = slot->restart_lsn;
	place.confirmed_lsn = slot->confirmed_lsn;
	place.xmin = slot->xmin;
	return place;
}

/* Fill in *places, and return how many there are. */
static int
find_places(const List *slots, KsSlotPlace **places)
{
	int count = 0;
	ListCell *cell;

	*places = palloc(list_length(slots) * sizeof(KsSlotPlace));
	foreach(cell, slots)
	{
		if (((const KsSlotInfo *) lfirst(cell))->is_ours)
			(*places)[count++] = place_of(lfirst(cell));
	}
	return count;
}

/* Of all but the confirmed positions, which move with each record that we write. */
static uint64
digest_of(const KsSlotPlace *places, int count)
{
	uint64 digest = 0;

	for (int i = 0; i < count; i++)
	{
		KsSlotPlace place = places[i];

		place.confirmed_lsn = InvalidXLogRecPtr;
		digest = hash_bytes_extended((const unsigned char *) &place, sizeof(place), digest);
	}
	return digest;
}

static void
append_snapshot(StringInfo snapshots, XLogRecPtr lsn)
{
	char path[MAXPGPATH];
	struct stat status;
	int file;

	snprintf(path, sizeof(path), SNAPSHOT_PATH_FORMAT, LSN_FORMAT_ARGS(lsn));
	if ((file = OpenTransientFile(path, O_RDONLY | PG_BINARY)) < 0 && errno == ENOENT)
		return;
	if (file < 0 || fstat(file, &status) != 0)
		ereport(ERROR, (errcode_for_file_access(), errmsg("could not open file \"%s\": %m", path)));
	enlargeStringInfo(snapshots, (int) status.st_size);
	if (read(file, snapshots->data + snapshots->len, status.st_size) != status.st_size)
		ereport(ERROR, (errcode_for_file_access(), errmsg("could not read file \"%s\": %m", path)));
	snapshots->len += (int) status.st_size;
	CloseTransientFile(file);
}

/* Collect the places' snapshots, each only once. */
static void
add_snapshots(KsSlotPlace *places, int count, StringInfo snapshots)
{
	for (KsSlotPlace *place = places; place < places + count; place++)
	{
		KsSlotPlace *first = places;

		while (first->restart_lsn != place->restart_lsn)
			first++;
		if (first == place && place->restart_lsn != InvalidXLogRecPtr)
		{
			place->snapshot_offset = snapshots->len;
			append_snapshot(snapshots, place->restart_lsn);
			place->snapshot_bytes = snapshots->len - place->snapshot_offset;
		}
		place->snapshot_offset = first->snapshot_offset;
		place->snapshot_bytes = first->snapshot_bytes;
	}
}

/* The record is unimportant in that it is no reason for a checkpoint, or to archive a segment. */
static void
insert_record(KsSlotPlace *places, int count)
{
	Header header = {
		.kind = KS_WAL_NOTE_SLOTS, .timeline = GetWALInsertionTimeLine(), .nplaces = count};
	uint64 digest = digest_of(places, count);
	int place_bytes = count * (int) sizeof(KsSlotPlace);
	StringInfoData snapshots;

	initStringInfo(&snapshots);
	add_snapshots(places, count, &snapshots);
	header.snapshot_bytes = snapshots.len;

	XLogBeginInsert();
	XLogSetRecordFlags(XLOG_MARK_UNIMPORTANT);
	XLogRegisterData((char *) &header, sizeof(header));
	XLogRegisterData((char *) places, place_bytes);
	XLogRegisterData(snapshots.data, snapshots.len);
	last->end_lsn = XLogInsert(RM_XLOG_ID, XLOG_NOOP);
	XLogSetAsyncXactLSN(last->end_lsn);

	last->digest = digest;
	last->refresh_at = TimestampTzPlusMilliseconds(
		GetCurrentTimestamp(),
		Max(REFRESH_MS, (place_bytes + snapshots.len) / REFRESH_BYTES_PER_MS));
	pfree(snapshots.data);
}

/*
 * Positions only save a promoted standby some work, and a new standby needs a record after the
 * checkpoint of its base backup.  Both come with other WAL.
 */
static bool
is_outdated(const KsSlotPlace *places, int count)
{
	return last->end_lsn == InvalidXLogRecPtr || digest_of(places, count) != last->digest ||
		   (count > 0 && GetCurrentTimestamp() >= last->refresh_at &&
			GetLastImportantRecPtr() >= last->end_lsn);
}

static void
write_record(bool always)
{
	KsSlotPlace *places;
	List *slots;
	int count;

	/* A record would replace the one whose slots the launcher is making.  It logs one later. */
	ks_custody_await_inherited();
	if (last == NULL || !XLogLogicalInfoActive() || !ks_custody_has_inherited())
		return;
	LWLockAcquire(last->lock, LW_EXCLUSIVE);
	slots = ks_slot_list();
	count = find_places(slots, &places);
	if (always || is_outdated(places, count))
		insert_record(places, count);
	LWLockRelease(last->lock);
	pfree(places);
	list_free_deep(slots);
}

void
ks_slot_record_write(void)
{
	write_record(true);
}

void
ks_slot_record_tend(void)
{
	write_record(false);
}

KsSlotRecord *
ks_slot_record_read(XLogReaderState *reader)
{
	KsSlotRecord *record;
	Header header;
	size_t place_bytes;
	char *body;

	if (XLogRecGetRmid(reader) != RM_XLOG_ID ||
		(XLogRecGetInfo(reader) & ~XLR_INFO_MASK) != XLOG_NOOP ||
		XLogRecGetDataLen(reader) < sizeof(header))
		return NULL;
	memcpy(&header, XLogRecGetData(reader), sizeof(header));
	place_bytes = header.nplaces * sizeof(KsSlotPlace);
	if (header.kind != KS_WAL_NOTE_SLOTS ||
		XLogRecGetDataLen(reader) != sizeof(header) + place_bytes + header.snapshot_bytes)
		return NULL;

	record = palloc(sizeof(KsSlotRecord) + place_bytes + header.snapshot_bytes);
	body = memcpy(record + 1, XLogRecGetData(reader) + sizeof(header),
				  place_bytes + header.snapshot_bytes);
	*record = (KsSlotRecord){.lsn = reader->ReadRecPtr,
							 .timeline = header.timeline,
							 .nplaces = (int) header.nplaces,
							 .places = (const KsSlotPlace *) body,
							 .snapshots = body + place_bytes};
	return record;
}

void
ks_slot_record_restore_snapshot(const KsSlotRecord *record, const KsSlotPlace *place)
{
	char *path = psprintf(SNAPSHOT_PATH_FORMAT, LSN_FORMAT_ARGS(place->restart_lsn));
	char *draft = psprintf("%s.%d.tmp", path, MyProcPid);
	int file;

	if (place->snapshot_bytes == 0 || access(path, F_OK) == 0)
		return;
	file = OpenTransientFile(draft, O_WRONLY | O_CREAT | O_TRUNC | PG_BINARY);
	if (file < 0 ||
		write(file, record->snapshots + place->snapshot_offset, place->snapshot_bytes) !=
			(ssize_t) place->snapshot_bytes ||
		CloseTransientFile(file) != 0)
		ereport(ERROR,
				(errcode_for_file_access(), errmsg("could not write file \"%s\": %m", draft)));
	durable_rename(draft, path, ERROR);
}
