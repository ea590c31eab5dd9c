/*
 * topic_figures.c
 *		Sums up each topic's partitions, and reports the figures when they have changed.
 */
#include "writer/kafka/topic_figures.h"

#include "common/ipc/topic_figures.h"
#include "writer/kafka/topic_state.h"
#include "writer/runtime/loop.h"

static KsBuffer next;	  /* the payload of the next report */
static KsBuffer reported; /* and that of the last */

/* The sum is -1 unless all offsets are known. */
static void
add_offset(int64_t *sum, int64_t offset)
{
	if (*sum < 0 || offset < 0 || __builtin_add_overflow(*sum, offset, sum))
		*sum = -1;
}

void
ks_topic_figures_take(const KsTopic *topic, const KsTopicSight *sight)
{
	KsTopicFigures figures = {
		.topic = topic->facts.name,
		.messages = topic->acknowledged_messages,
		.bytes = topic->acknowledged_bytes,
		.partitions = topic->facts.partitions,
		.under_replicated = topic->under_replicated,
		.start_offset = sight->npartitions > 0 ? 0 : -1,
		.end_offset = sight->npartitions > 0 ? 0 : -1,
	};

	if (topic->state != KS_TOPIC_READY || !topic->is_used)
		return;
	for (int32_t i = 0; i < sight->npartitions; i++)
	{
		add_offset(&figures.start_offset, sight->partitions[i].start_offset);
		add_offset(&figures.end_offset, sight->partitions[i].end_offset);
	}
	if (next.data == NULL)
	{
		ks_buffer_init(&next);
		ks_buffer_init(&reported);
	}
	ks_put_topic_figures(&next, &figures);
}

void
ks_topic_figures_report(void)
{
	KsBuffer sent = next;

	if (next.length > 0 && !ks_bytes_equal(ks_buffer_bytes(&next), ks_buffer_bytes(&reported)))
	{
		ks_buffer_append(ks_loop_begin_reply(), next.data, next.length);
		ks_loop_send_reply(KS_MSG_TOPIC_FIGURES);
		next = reported;
		reported = sent;
	}
	next.length = 0;
}
