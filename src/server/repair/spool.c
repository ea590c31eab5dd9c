/*
 * spool.c
 *		Keeps records in a BufFile, each after its length.
 *
 * The files of a sort or a tuplestore end with their transaction, and an automatic repair takes
 * many transactions.
 */
#include "postgres.h"

#include "storage/buffile.h"

#include "common/base/macros.h"
#include "server/repair/spool.h"

struct KsSpool
{
	MemoryContext context;
	MemoryContextCallback release;
	bool outlasts_transaction;
	BufFile *file; /* NULL until the first record, and after the last */
	bool is_reading;
	KsBuffer record;
};

static void
close_file(void *argument)
{
	KsSpool *spool = argument;
	BufFile *file = spool->file;

	spool->file = NULL;
	if (file != NULL)
		BufFileClose(file);
}

KsSpool *
ks_spool_open(bool outlasts_transaction)
{
	KsSpool *spool = palloc(sizeof(KsSpool));

	*spool = (KsSpool){.context = CurrentMemoryContext,
					   .release = {.func = close_file, .arg = spool},
					   .outlasts_transaction = outlasts_transaction};
	ks_buffer_init(&spool->record);
	if (outlasts_transaction)
		MemoryContextRegisterResetCallback(spool->context, &spool->release);
	return spool;
}

void
ks_spool_write(KsSpool *spool, KsBytes record)
{
	MemoryContext caller = MemoryContextSwitchTo(spool->context);
	uint32 length = (uint32) record.length;

	KS_ASSERT(!spool->is_reading);
	if (spool->file == NULL)
		spool->file = BufFileCreateTemp(spool->outlasts_transaction);
	BufFileWrite(spool->file, &length, sizeof(length));
	BufFileWrite(spool->file, unconstify(char *, record.data), length);
	MemoryContextSwitchTo(caller);
}

bool
ks_spool_read(KsSpool *spool, KsBytes *record)
{
	uint32 length;

	if (spool->file == NULL)
		return false;
	if (!spool->is_reading && BufFileSeek(spool->file, 0, 0, SEEK_SET) != 0)
		elog(ERROR, "could not rewind the temporary file of a repair");
	spool->is_reading = true;
	if (BufFileRead(spool->file, &length, sizeof(length)) == 0)
	{
		close_file(spool);
		return false;
	}
	if (spool->record.capacity < length)
		ks_buffer_grow(&spool->record, length);
	if (BufFileRead(spool->file, spool->record.data, length) != length)
		elog(ERROR, "temporary file of a repair is cut short");
	*record = (KsBytes){spool->record.data, length};
	return true;
}
