/*
 * wal_countdown.c
 *		Counts down to max_slot_wal_keep_size, or to a full disk if that comes first.
 *
 * Both go by the highest recent rate, and the server gives a slot up only at a checkpoint.  So the
 * estimates err on the early side.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "utils/timestamp.h"

#include "server/control/wal_countdown.h"
#include "server/slot/give_up.h"
#include "server/slot/wal_disk.h"

#define MEGABYTE (INT64CONST(1024) * 1024)

/* Shares of max_slot_wal_keep_size.  A slot that keeps up retains some WAL too. */
#define LIMIT_SHARE_TO_ESTIMATE 0.5
#define LIMIT_SHARE_AT_RISK 0.75

/*
 * Shares of the room that the disk would have without the slot.  Below the first, a short burst
 * says little.  Beyond the second there is a problem even if nothing is being written.
 */
#define DISK_SHARE_TO_ESTIMATE 0.05
#define DISK_SHARE_AT_RISK 0.4

/* Between the two, there is one once the disk is this close to full. */
#define DISK_AT_RISK_US USECS_PER_HOUR

#define LONGEST_ESTIMATE_US (3650.0 * USECS_PER_DAY)

/* -1 if nothing is being written. */
static int64
time_to_write(int64 bytes, double bytes_per_us)
{
	if (bytes <= 0)
		return 0;
	return bytes_per_us > 0 ? (int64) Min((double) bytes / bytes_per_us, LONGEST_ESTIMATE_US) : -1;
}

static KsWalCountdown
count_to_limit(int64 retained_bytes, bool is_streaming)
{
	int64 limit_bytes = max_slot_wal_keep_size_mb * MEGABYTE;
	KsWalCountdown countdown = {.left_us = -1};

	if (is_streaming && (double) retained_bytes < LIMIT_SHARE_TO_ESTIMATE * (double) limit_bytes)
		return countdown;
	countdown.left_us = time_to_write(limit_bytes - retained_bytes, ks_wal_disk_wal_bytes_per_us());
	if ((double) retained_bytes > LIMIT_SHARE_AT_RISK * (double) limit_bytes)
	{
		countdown.problem = psprintf(
			"the sink's replication slot holds %d MB of WAL, and is lost beyond max_slot_wal_keep_size (%d MB)",
			(int) (retained_bytes / MEGABYTE), max_slot_wal_keep_size_mb);
		countdown.hint = "To gain time, raise max_slot_wal_keep_size and reload.";
	}
	return countdown;
}

static KsWalCountdown
count_to_full_disk(const KsState *state, const KsSlotInfo *slot, const KsWalDisk *disk,
				   int64 retained_bytes, bool is_streaming)
{
	double share = (double) disk->held_bytes / (double) Max(disk->held_bytes + disk->room_bytes, 1);
	KsWalCountdown countdown = {.left_us = -1};
	const char *obstacle;

	if (is_streaming && share < DISK_SHARE_TO_ESTIMATE)
		return countdown;
	countdown.left_us = time_to_write(disk->room_bytes, ks_wal_disk_fill_bytes_per_us());

	/* A sink that streams may be a moment behind on a small disk, and catch up at once. */
	if (share < DISK_SHARE_AT_RISK &&
		(is_streaming || share < DISK_SHARE_TO_ESTIMATE || countdown.left_us < 0 ||
		 countdown.left_us > DISK_AT_RISK_US))
		return countdown;

	countdown.problem = psprintf(
		"the sink's replication slot holds %lld MB of WAL, and the disk of pg_wal is full after %lld MB more",
		(long long) (retained_bytes / MEGABYTE), (long long) (disk->room_bytes / MEGABYTE));
	if (state->start_snapshot == NULL || (obstacle = ks_give_up_obstacle(state, slot)) == NULL)
		countdown.hint =
			"The sink gives up its slot before that, and repairs its topics later. To avoid that, get it to deliver, or enlarge the disk.";
	else
		countdown.hint = psprintf(
			"The server stops when that disk is full, and the sink keeps its slot because %s. Get it to deliver, or enlarge the disk. To lose its undelivered changes instead, set max_slot_wal_keep_size and reload.",
			obstacle);
	return countdown;
}

KsWalCountdown
ks_wal_countdown(const KsState *state, const KsSlotInfo *slot, int64 retained_bytes,
				 bool is_streaming)
{
	bool has_limit = max_slot_wal_keep_size_mb >= 0;
	KsWalCountdown countdown = {.left_us = -1};
	KsWalCountdown to_full_disk;
	KsWalDisk disk;

	if (slot->restart_lsn == InvalidXLogRecPtr)
		return countdown;
	if (has_limit)
		countdown = count_to_limit(retained_bytes, is_streaming);
	if (!ks_wal_disk_inspect(ks_give_up_blamed_lsn(slot), &disk) ||
		(has_limit && max_slot_wal_keep_size_mb * MEGABYTE - retained_bytes < disk.room_bytes))
		return countdown;
	to_full_disk = count_to_full_disk(state, slot, &disk, retained_bytes, is_streaming);

	/* To raise a limit that the disk cannot hold gains nothing, so the disk's word comes first. */
	return to_full_disk.problem != NULL || (countdown.problem == NULL && to_full_disk.left_us >= 0)
			   ? to_full_disk
			   : countdown;
}
