/*
 * wal_disk.c
 *		Measures the room that is left for the WAL, and how fast it goes.
 *
 * A slot that lets go frees nothing until a checkpoint has ended, and the WAL grows meanwhile.  So
 * some room is kept in reserve.  It is reckoned from the slot's "span": the room there would be if
 * the slot held nothing.  The size of the disk does not count, since tables may fill most of it.
 *
 * The reserve is never more than half of the span.  So a slot lets go only if that at least doubles
 * the room, and is not blamed for a disk that is full of other things.
 */
#include "postgres.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "miscadmin.h"
#include "postmaster/bgwriter.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/timestamp.h"

#include "server/slot/slot.h"
#include "server/slot/wal.h"
#include "server/slot/wal_disk.h"

#define MEGABYTE (INT64CONST(1024) * 1024)

/* The reserve is at least this much, and this share of the span, whatever the rate has been. */
#define LEAST_RESERVE_BYTES (1024 * MEGABYTE)
#define LEAST_RESERVE_SHARE 0.1

/* A checkpoint is given this long, and the time to write all shared buffers at this rate. */
#define CHECKPOINT_SECONDS 60
#define CHECKPOINT_BYTES_PER_SECOND (50 * MEGABYTE)

/* The WAL is removed in whole segments, and the latest never. */
#define LEAST_HELD_SEGMENTS 2

/* An idle server may begin to write this fast at any moment. */
#define BURST_BYTES_PER_MS (256.0 * MEGABYTE / 1000)
#define SHORTEST_WAIT_MS 100

/*
 * A rate is measured from a sample that is one to two of these intervals old.  The short one shows
 * a load that has just begun, and the long one remembers a load that comes in bursts.
 */
static const int interval_ms[] = {2000, 20000, 150000};

#define WINDOWS lengthof(interval_ms)

/* Temporary files come and go, so a shrinking of the room counts only over this long. */
#define SHRINKING_COUNTS_AFTER_MS 60000

typedef struct Sample
{
	TimestampTz at; /* 0 until it is taken */
	XLogRecPtr lsn;
	int64 room_bytes; /* -1 if unknown */
} Sample;

/* In shared memory.  Only the launcher writes it, so that reads it without the spinlock. */
typedef struct Samples
{
	slock_t mutex;
	Sample older[WINDOWS];
	Sample newer[WINDOWS];
} Samples;

/* NULL unless the library was preloaded. */
static Samples *samples;

Size
ks_wal_disk_memory_bytes(void)
{
	return sizeof(Samples);
}

void
ks_wal_disk_attach(void)
{
	bool found;

	samples = ShmemInitStruct("kafka_sink WAL samples", sizeof(Samples), &found);
	if (found)
		return;
	memset(samples, 0, sizeof(Samples));
	SpinLockInit(&samples->mutex);
}

static bool
segment_exists(TimeLineID timeline, XLogSegNo number)
{
	char path[MAXPGPATH];

	XLogFilePath(path, timeline, number, wal_segment_size);
	return access(path, F_OK) == 0;
}

/*
 * How much WAL fits into the files that exist already.  The server numbers those that it recycles
 * on from the current one, so a binary search finds the last without reading a huge directory.
 */
static int64
recycled_bytes(void)
{
	TimeLineID timeline;
	XLogRecPtr end = ks_wal_written_end(&timeline);
	XLogSegNo last = end / wal_segment_size;
	XLogSegNo step = 1;

	for (; segment_exists(timeline, last + step); step *= 2)
		last += step;
	while ((step /= 2) > 0)
	{
		if (segment_exists(timeline, last + step))
			last += step;
	}
	return (int64) ((last + 1) * wal_segment_size - end);
}

/* -1 if the file system does not say.  If pg_wal is a symbolic link, its target counts. */
static int64
measure_room(void)
{
	struct statvfs disk;

	if (statvfs(XLOGDIR, &disk) != 0 || disk.f_blocks == 0)
		return -1;
	return (int64) (disk.f_bavail * (uint64) disk.f_frsize) + recycled_bytes();
}

void
ks_wal_disk_sample(void)
{
	Sample sample = {
		.at = GetCurrentTimestamp(), .lsn = ks_wal_written_end(NULL), .room_bytes = -1};

	for (size_t i = 0; i < WINDOWS; i++)
	{
		if (!TimestampDifferenceExceeds(samples->newer[i].at, sample.at, interval_ms[i]))
			continue;
		if (i == WINDOWS - 1)
			sample.room_bytes = measure_room();
		SpinLockAcquire(&samples->mutex);
		samples->older[i] = samples->newer[i].at != 0 ? samples->newer[i] : sample;
		samples->newer[i] = sample;
		SpinLockRelease(&samples->mutex);
	}
}

/* The sample from which a window's rate is measured.  All zeros if there is none. */
static Sample
window_start(size_t window)
{
	Sample sample = {0};

	if (samples == NULL)
		return sample;
	SpinLockAcquire(&samples->mutex);
	sample = samples->older[window];
	SpinLockRelease(&samples->mutex);
	return sample;
}

double
ks_wal_disk_wal_bytes_per_us(void)
{
	TimestampTz now = GetCurrentTimestamp();
	XLogRecPtr end = ks_wal_written_end(NULL);
	double highest = 0;

	for (size_t i = 0; i < WINDOWS; i++)
	{
		Sample start = window_start(i);

		if (start.at != 0 && end > start.lsn)
			highest = Max(highest, (double) (end - start.lsn) / Max(now - start.at, USECS_PER_SEC));
	}
	return highest;
}

double
ks_wal_disk_fill_bytes_per_us(void)
{
	TimestampTz now = GetCurrentTimestamp();
	Sample start = window_start(WINDOWS - 1);
	double rate = ks_wal_disk_wal_bytes_per_us();
	int64 room_bytes;

	if (start.at == 0 || !TimestampDifferenceExceeds(start.at, now, SHRINKING_COUNTS_AFTER_MS) ||
		(room_bytes = measure_room()) < 0)
		return rate;
	return Max(rate, (double) (start.room_bytes - room_bytes) / (double) (now - start.at));
}

/*
 * From where on the WAL stays even if all our slots let go.  Those do not count against each other,
 * or of two that are stuck at one place neither would be the first.
 */
static XLogRecPtr
kept_anyway(void)
{
	XLogRecPtr end = ks_wal_written_end(NULL);
	XLogRecPtr kept = end - Min(end, (uint64) wal_keep_size_mb * MEGABYTE);
	List *slots = ks_slot_list();
	ListCell *cell;

	/* A standby cannot make a checkpoint when it likes. */
	if (RecoveryInProgress())
		kept = Min(kept, GetRedoRecPtr());
	foreach(cell, slots)
	{
		const KsSlotInfo *slot = lfirst(cell);

		if (!slot->invalidated && slot->restart_lsn != InvalidXLogRecPtr &&
			strncmp(NameStr(slot->name), KS_PLUGIN_NAME "_", strlen(KS_PLUGIN_NAME "_")) != 0)
			kept = Min(kept, slot->restart_lsn);
	}
	list_free_deep(slots);
	return kept;
}

bool
ks_wal_disk_inspect(XLogRecPtr restart_lsn, KsWalDisk *disk)
{
	double checkpoint_us =
		(CHECKPOINT_SECONDS + (double) NBuffers * BLCKSZ / CHECKPOINT_BYTES_PER_SECOND) *
		USECS_PER_SEC;
	XLogRecPtr kept = kept_anyway();
	double span;
	double reserve;

	*disk = (KsWalDisk){.room_bytes = measure_room()};
	if (disk->room_bytes < 0)
		return false;
	if (restart_lsn != InvalidXLogRecPtr &&
		restart_lsn + (uint64) LEAST_HELD_SEGMENTS * wal_segment_size <= kept)
		disk->held_bytes = (int64) (kept - restart_lsn);

	span = (double) (disk->room_bytes + disk->held_bytes);
	reserve = ks_wal_disk_wal_bytes_per_us() * checkpoint_us;
	reserve = Max(reserve, Max(LEAST_RESERVE_BYTES, LEAST_RESERVE_SHARE * span));
	disk->reserve_bytes = (int64) Min(reserve, span / 2);
	return true;
}

bool
ks_wal_disk_must_let_go(XLogRecPtr restart_lsn, long *wait_ms)
{
	KsWalDisk disk;

	if (restart_lsn == InvalidXLogRecPtr || !ks_wal_disk_inspect(restart_lsn, &disk))
		return false;
	if (disk.held_bytes > 0 && disk.room_bytes <= disk.reserve_bytes)
		return true;
	if (wait_ms != NULL)
	{
		double bytes_per_ms = Max(BURST_BYTES_PER_MS, 2000 * ks_wal_disk_wal_bytes_per_us());
		double safe_ms = (double) (disk.room_bytes - disk.reserve_bytes) / bytes_per_ms;

		*wait_ms = (long) Min(*wait_ms, Max(safe_ms, SHORTEST_WAIT_MS));
	}
	return false;
}

void
ks_wal_disk_reclaim(void)
{
	RequestCheckpoint(CHECKPOINT_IMMEDIATE | CHECKPOINT_FORCE);
}
