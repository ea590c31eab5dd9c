/*
 * test_message_run.c
 *		A run keeps its messages' bytes until they are released, whatever becomes of their segment.
 */
#include "tap.h"
#include "writer/kafka/message_run.h"

#define MESSAGES 5000

/* A span of this one byte.  It is null or empty now and then. */
static KsSpan
append_span(KsBuffer *bytes, char fill, uint64_t *seed)
{
	KsSpan span = {bytes->length, (int64_t) (tap_random(seed) % (fill % 7 ? 40 : 4000)) - 1};

	for (int64_t i = 0; i < span.length; i++)
		ks_buffer_append(bytes, &fill, 1);
	return span;
}

static bool
is_filled(const char *bytes, int64_t length, char fill)
{
	while (length > 0 && bytes[length - 1] == fill)
		length--;
	return length <= 0;
}

static void
messages_outlive_their_segments_until_released(void)
{
	static KsRunMessage *added[MESSAGES];
	static KsMessage given[MESSAGES];
	KsMessageRun run = {0};
	uint64_t seed = 1;
	int released = 0;

	for (int n = 0; n < MESSAGES; n++)
	{
		KsSegment *segment = ks_segment_acquire();
		int keep = n == MESSAGES - 1 ? 0 : (int) (tap_random(&seed) % 300);

		given[n].key = append_span(&segment->bytes, (char) n, &seed);
		given[n].value = append_span(&segment->bytes, (char) ~n, &seed);
		added[n] = ks_message_run_add(&run, segment, &given[n]);
		CHECK(!segment->lends_bytes);
		ks_segment_release(segment);

		for (; released <= n - keep; released++)
		{
			const KsRunMessage *oldest = added[released];

			CHECK(oldest->key_bytes == given[released].key.length);
			CHECK(oldest->value_bytes == given[released].value.length);
			CHECK(is_filled(oldest->key, oldest->key_bytes, (char) released));
			CHECK(is_filled(oldest->value, oldest->value_bytes, (char) ~released));
			ks_message_run_release(&run, 1);
		}
	}
	CHECK(ks_message_run_total_bytes() == 0);
}

static void
a_large_message_stays_in_its_segment(void)
{
	KsSegment *segment = ks_segment_acquire();
	KsMessage message = {.key = {0, -1}, .value = {0, 1 << 20}};
	KsMessageRun run = {0};
	const KsRunMessage *added;

	memset(ks_buffer_reserve(&segment->bytes, 1 << 20), 'x', 1 << 20);
	added = ks_message_run_add(&run, segment, &message);
	ks_segment_shed(segment);
	CHECK(added->value == segment->bytes.data && is_filled(added->value, 1 << 20, 'x'));
	CHECK(ks_message_run_total_bytes() < 1024);
	ks_message_run_release(&run, 1);
	ks_segment_release(segment);
}

int
main(void)
{
	RUN(messages_outlive_their_segments_until_released);
	RUN(a_large_message_stays_in_its_segment);
	return tap_exit_status();
}
