/*
 * survey.c
 *		Asks the cluster which topics exist, where they start and end, and if they are compacted.
 *
 * A survey takes two round trips, however many topics it has: one for the metadata, and one for all
 * the other questions together.  It runs as a service, so messages flow meanwhile.  topic_watch.c
 * judges the answers.  What a broker will not tell us stays unknown, and holds nothing up.
 *
 * No message goes to a topic before its first survey.  That also keeps the order in a new topic,
 * whose partitions are in the metadata a moment before their leaders take writes.  A leader could
 * turn away our first batch and take the second, as it may from a producer that it does not know.
 */
#include "writer/kafka/survey.h"

#include <sys/param.h>

#include "common/base/alloc.h"
#include "writer/kafka/admin.h"
#include "writer/kafka/client.h"
#include "writer/kafka/failure.h"
#include "writer/kafka/topic.h"
#include "writer/kafka/topic_figures.h"
#include "writer/kafka/topic_state.h"
#include "writer/kafka/topic_watch.h"
#include "writer/runtime/loop.h"
#include "writer/runtime/status.h"
#include "writer/runtime/task.h"

#define SHORTEST_INTERVAL_US KS_US_PER_SECOND
#define INTERVAL_US (5 * KS_US_PER_SECOND)
#define RETRY_US (100 * KS_US_PER_MS)

/* With many partitions, pause for this many times as long as the asking took. */
#define PAUSE_FACTOR 10

/* A question that times out gets twice as long the next time, since a quota may hold it up. */
#define SHORTEST_TIMEOUT_MS 2000
#define LONGEST_TIMEOUT_MS 32000

/* A flush that waits this long for a topic is a problem worth showing. */
#define QUIET_US (1500 * KS_US_PER_MS)

/*
 * librdkafka takes quadratic time over the partitions of a question.  So we divide many among
 * several, of which each kind has no more than the second number.
 */
#define PARTITIONS_PER_QUESTION 200
#define QUESTIONS_PER_KIND 16

#define CLEANUP_POLICY "cleanup.policy"

typedef enum Purpose
{
	FOR_FIRST_USE, /* topics that have had no survey */
	FOR_FLUSH,	   /* the topics of tables */
	FOR_ALL,
} Purpose;

typedef enum QuestionKind
{
	ASK_ENDS,
	ASK_STARTS,
	ASK_TIMES,
} QuestionKind;

#define QUESTION_KINDS (ASK_TIMES + 1)

/* One ListOffsets, which librdkafka divides among the leaders and which fails as a whole. */
typedef struct Question
{
	KsTask task;
	rd_kafka_topic_partition_list_t *partitions;
	int timeout_ms;
	rd_kafka_resp_err_t code;
} Question;

/* A topic in a survey. */
typedef struct Subject
{
	KsTopic *topic;
	KsTopicSight sight;
	const Question *questions[QUESTION_KINDS]; /* NULL if it is in none of that kind */
	int first[QUESTION_KINDS];				   /* where its partitions begin in each */
	rd_kafka_resp_err_t obstacle;			   /* why the sight is incomplete, if it is */
	bool awaits_policy;
} Subject;

static struct
{
	enum
	{
		IDLE,
		AWAITS_METADATA,
		AWAITS_ANSWERS,
	} phase;
	Purpose purpose;
	int64_t began_us;
	uint64_t stale_metadata;
	KsEpochDone flush; /* the one that it began after */

	Subject *subjects;
	int nsubjects;
	Question questions[QUESTION_KINDS * QUESTIONS_PER_KIND];
	int nquestions;
	Question *latest[QUESTION_KINDS];
	int64_t full_partitions; /* a question with so many takes no more topics */
	KsAdminCall *policies;	 /* NULL unless their answer is awaited */
} survey;

static int64_t due_us;		/* for the next regular survey */
static int64_t earliest_us; /* to which that may be brought forward */
static int64_t retry_us;	/* none but one for a first use begins before this */
static bool has_doubts;
static bool last_failed;
static int timeout_ms = SHORTEST_TIMEOUT_MS;

static KsTopic *needed; /* until its survey has ended */

static KsEpochDone flush; /* the latest that is not answered; its number is 0 if there is none */
static int64_t flush_us;  /* since when one has been waiting */

static bool
is_subject(const KsTopic *topic)
{
	bool is_watched = topic->record.watch != KS_WATCH_ONCE_USED;

	/* After a failure, others must not stand in the way of the one that is needed. */
	if (survey.purpose == FOR_FIRST_USE)
		return topic == needed || (!last_failed && is_watched && !topic->is_surveyed &&
								   topic->state == KS_TOPIC_DESCRIBED);
	if (survey.purpose == FOR_FLUSH)
		return is_watched;
	return is_watched || (topic->is_used && !topic->is_progress);
}

/* Could asking again give the answer?  If not, the cluster will not tell us. */
static bool
may_pass(rd_kafka_resp_err_t code)
{
	return code != RD_KAFKA_RESP_ERR_NO_ERROR && !ks_admin_declined(code) &&
		   !ks_failure_is_denial(code);
}

/* A task. */
static void
ask(void *argument)
{
	Question *question = argument;

	question->code =
		rd_kafka_offsets_for_times(ks_client(), question->partitions, question->timeout_ms);
}

/* In the protocol, the two logical offsets are also the timestamps that ask for them. */
static void
add_to_question(Subject *subject, QuestionKind kind)
{
	rd_kafka_topic_partition_list_t *list;

	if (survey.latest[kind] == NULL ||
		survey.latest[kind]->partitions->cnt >= survey.full_partitions)
	{
		KS_ASSERT(survey.nquestions < (int) KS_LENGTHOF(survey.questions));
		survey.latest[kind] = &survey.questions[survey.nquestions++];
		*survey.latest[kind] = (Question){.partitions = rd_kafka_topic_partition_list_new(1),
										  .timeout_ms = timeout_ms};
	}
	list = survey.latest[kind]->partitions;
	subject->questions[kind] = survey.latest[kind];
	subject->first[kind] = list->cnt;
	for (int32_t i = 0; i < subject->sight.npartitions; i++)
		rd_kafka_topic_partition_list_add(list, subject->topic->facts.name, i)->offset =
			kind == ASK_ENDS	 ? RD_KAFKA_OFFSET_END
			: kind == ASK_STARTS ? RD_KAFKA_OFFSET_BEGINNING
								 : subject->sight.partitions[i].asked_ms;
}

/* Add a topic to the survey, and to the questions that its latest metadata allows. */
static void
add_subject(KsTopic *topic)
{
	Subject *subject = &survey.subjects[survey.nsubjects++];
	bool exists = topic->listed_partitions > 0;

	/* A broker that lists no brokers has not heard from its controller yet. */
	bool is_missing = topic->metadata_code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART &&
					  ks_client_metadata()->broker_cnt > 0;

	*subject =
		(Subject){.topic = topic, .sight = ks_topic_watch_prepare(topic, topic->listed_partitions)};
	if (exists ? topic->leaderless_partition >= 0 : !is_missing)
		subject->obstacle = topic->metadata_code != RD_KAFKA_RESP_ERR_NO_ERROR
								? topic->metadata_code
								: RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
	if (!exists || subject->obstacle != RD_KAFKA_RESP_ERR_NO_ERROR)
		return;

	add_to_question(subject, ASK_ENDS);
	if (survey.purpose != FOR_FLUSH || topic->record.compaction != KS_COMPACTION_OFF)
		add_to_question(subject, ASK_STARTS);
	if (subject->sight.asks_for_times)
		add_to_question(subject, ASK_TIMES);
	subject->awaits_policy = !topic->hides_settings;
}

static void
ask_questions(void)
{
	const char **names;
	int nnames = 0;
	int count = 0;
	int64_t partitions = 0;

	for (const KsTopic *topic = ks_topic_first(); topic != NULL; topic = topic->next, count++)
		partitions += topic->listed_partitions;
	names = ks_alloc(count * sizeof(char *));
	survey.subjects = ks_alloc(count * sizeof(Subject));
	survey.nsubjects = survey.nquestions = 0;
	survey.full_partitions = MAX(PARTITIONS_PER_QUESTION, partitions / QUESTIONS_PER_KIND + 1);
	memset(survey.latest, 0, sizeof(survey.latest));

	for (KsTopic *topic = ks_topic_first(); topic != NULL; topic = topic->next)
	{
		if (!is_subject(topic))
			continue;
		add_subject(topic);
		if (survey.subjects[survey.nsubjects - 1].awaits_policy)
			names[nnames++] = topic->facts.name;
	}
	if (nnames > 0)
		survey.policies = ks_admin_begin_describe(names, nnames, CLEANUP_POLICY);
	for (int i = 0; i < survey.nquestions; i++)
		ks_task_start(&survey.questions[i].task, ask, &survey.questions[i]);
	ks_free(names);
	survey.phase = AWAITS_ANSWERS;
}

/* The results come in the order of the names.  "context" is where the last one was found. */
static void
take_policy(const KsAdminResult *result, void *context)
{
	Subject **next = context;
	Subject *subject = *next;
	const char *policy;

	while (subject < survey.subjects + survey.nsubjects &&
		   strcmp(subject->topic->facts.name, result->name) != 0)
		subject++;
	if (subject == survey.subjects + survey.nsubjects)
		return;
	*next = subject;
	subject->awaits_policy = false;
	subject->topic->hides_settings = ks_admin_declined(result->code);
	if (may_pass(result->code))
		subject->obstacle = result->code;
	else if (result->code == RD_KAFKA_RESP_ERR_NO_ERROR &&
			 (policy = ks_admin_setting(result, CLEANUP_POLICY, NULL)) != NULL)
		subject->sight.compaction =
			strstr(policy, "compact") != NULL ? KS_COMPACTION_ON : KS_COMPACTION_OFF;
}

static bool
has_answers(void)
{
	Subject *next = survey.subjects;
	rd_kafka_resp_err_t code;
	bool has_all = true;

	if (survey.policies != NULL &&
		ks_admin_try_end_describe(survey.policies, take_policy, &next, &code))
	{
		survey.policies = NULL;

		/* The outcome of the whole call holds for those that got none of their own. */
		for (Subject *each = survey.subjects; each < survey.subjects + survey.nsubjects; each++)
		{
			if (!each->awaits_policy)
				continue;
			each->topic->hides_settings = ks_admin_declined(code);
			if (may_pass(code))
				each->obstacle = code;
		}
	}
	for (int i = 0; i < survey.nquestions; i++)
	{
		(void) ks_task_reap(&survey.questions[i].task);
		has_all &= !survey.questions[i].task.running;
	}
	return has_all && survey.policies == NULL;
}

static void
take_offsets(Subject *subject, QuestionKind kind)
{
	const Question *question = subject->questions[kind];

	for (int32_t i = 0; question != NULL && i < subject->sight.npartitions; i++)
	{
		const rd_kafka_topic_partition_t *answer =
			&question->partitions->elems[subject->first[kind] + i];
		KsPartitionSight *seen = &subject->sight.partitions[i];
		rd_kafka_resp_err_t code =
			question->code != RD_KAFKA_RESP_ERR_NO_ERROR ? question->code : answer->err;
		int64_t *offsets[] = {[ASK_ENDS] = &seen->end_offset,
							  [ASK_STARTS] = &seen->start_offset,
							  [ASK_TIMES] = &seen->found_offset};

		if (code == RD_KAFKA_RESP_ERR_NO_ERROR)
			*offsets[kind] = MAX(answer->offset, -1);
		else if (kind == ASK_TIMES)
			subject->sight.asks_for_times = false;

		/* Checking a landmark is worth waiting for, but finding one is not. */
		if (may_pass(code) && (kind != ASK_TIMES || !subject->topic->is_surveyed))
			subject->obstacle = code;
	}
}

static uint32_t
cluster_hash(void)
{
	char *id = rd_kafka_clusterid(ks_client(), 0);
	uint32_t hash = id != NULL ? ks_name_hash(id) : 0;

	rd_kafka_mem_free(ks_client(), id);
	return hash;
}

static void
send_flush_done(const KsEpochDone *done)
{
	ks_status_set_problem(KS_PROBLEM_SURVEY, NULL);
	ks_status_send_if_due();
	ks_encode_epoch_done(ks_loop_begin_reply(), done);
	ks_loop_send_reply(KS_MSG_FLUSH_DONE);
	flush_us = ks_now_us();
	if (flush.flush_number == done->flush_number)
		flush.flush_number = 0;
	survey.flush.flush_number = 0;
}

static void
show_problem(const Subject *subject)
{
	KsError problem;

	ks_fail(&problem, KS_ERROR_TRANSIENT, "could not check topic \"%s\"",
			subject->topic->facts.name);
	if (!ks_topic_explain_stall(subject->topic, &problem))
		ks_failure_quote(&problem, rd_kafka_err2str(subject->obstacle));
	ks_status_set_problem(KS_PROBLEM_SURVEY, &problem);
}

/* Have each topic's sight judged.  Returns whether a flush may be answered. */
static bool
judge_subjects(void)
{
	uint32_t cluster = cluster_hash();
	const Subject *unseen = NULL;
	bool holds_flush = false;

	last_failed = false;
	has_doubts &= survey.purpose != FOR_ALL;
	for (Subject *each = survey.subjects; each < survey.subjects + survey.nsubjects; each++)
	{
		KsTopic *topic = each->topic;

		each->sight.cluster_hash = cluster;
		for (int kind = 0; kind < QUESTION_KINDS; kind++)
			take_offsets(each, kind);
		if (each->obstacle == RD_KAFKA_RESP_ERR_NO_ERROR &&
			!ks_topic_watch_judge(topic, &each->sight))
		{
			has_doubts = true;
			holds_flush |= topic->record.watch != KS_WATCH_ONCE_USED;
		}
		if (may_pass(each->obstacle))
		{
			last_failed = true;
			if (topic->record.watch == KS_WATCH_STRICTLY)
				unseen = each;
		}
		if (survey.purpose == FOR_ALL)
			ks_topic_figures_take(topic, &each->sight);
	}
	if (unseen != NULL && survey.flush.flush_number != 0 && ks_now_us() - flush_us >= QUIET_US)
		show_problem(unseen);
	return !holds_flush && unseen == NULL;
}

static void
finish(void)
{
	bool may_answer = judge_subjects();
	int64_t now_us = ks_now_us();
	bool timed_out = false;

	ks_topic_watch_report();
	if (survey.purpose == FOR_FIRST_USE)
	{
		needed = NULL;
		due_us = MIN(due_us, MAX(earliest_us, now_us + SHORTEST_INTERVAL_US));
	}
	else if (survey.purpose == FOR_ALL)
	{
		ks_topic_figures_report();
		earliest_us = now_us + MAX(PAUSE_FACTOR * (now_us - survey.began_us), SHORTEST_INTERVAL_US);
		due_us = MAX(earliest_us, now_us + INTERVAL_US);
	}
	if (survey.flush.flush_number != 0 && may_answer)
		send_flush_done(&survey.flush);
	retry_us = has_doubts || !may_answer ? now_us + RETRY_US : 0;

	for (int i = 0; i < survey.nquestions; i++)
	{
		timed_out |= survey.questions[i].code == RD_KAFKA_RESP_ERR__TIMED_OUT;
		rd_kafka_topic_partition_list_destroy(survey.questions[i].partitions);
	}
	timeout_ms = timed_out ? MIN(2 * timeout_ms, LONGEST_TIMEOUT_MS) : SHORTEST_TIMEOUT_MS;
	for (int i = 0; i < survey.nsubjects; i++)
		ks_free(survey.subjects[i].sight.partitions);
	ks_free(survey.subjects);
	survey.phase = IDLE;
	ks_loop_wake_by(0);
}

static void
begin(Purpose purpose)
{
	survey.purpose = purpose;
	survey.began_us = ks_now_us();
	survey.flush = purpose == FOR_FIRST_USE ? (KsEpochDone){0} : flush;
	if (purpose == FOR_FIRST_USE)
		ask_questions();
	else
	{
		ks_topic_open_all();
		survey.stale_metadata = ks_client_probes_started();
		survey.phase = AWAITS_METADATA;
	}
}

static bool
has_topic_watched(KsTopicWatch at_least)
{
	const KsTopic *topic = ks_topic_first();

	while (topic != NULL && topic->record.watch < at_least)
		topic = topic->next;
	return topic != NULL;
}

/* A flush and a first use take turns, so that a series of either cannot hold up the other. */
static void
begin_if_due(void)
{
	int64_t now_us = ks_now_us();
	bool is_wanted = flush.flush_number != 0 || has_doubts;
	int64_t begin_us = is_wanted ? MIN(retry_us, due_us) : due_us;

	if (needed != NULL && (now_us < begin_us || survey.purpose != FOR_FIRST_USE))
		begin(FOR_FIRST_USE);
	else if (now_us >= begin_us)
		begin(has_doubts || now_us >= due_us ? FOR_ALL : FOR_FLUSH);
	else
		ks_loop_wake_by(begin_us);
}

static void
serve(void)
{
	if (flush.flush_number != 0 && ks_client_is_unreachable() &&
		!has_topic_watched(KS_WATCH_STRICTLY))
		send_flush_done(&flush);
	if (survey.phase == IDLE)
		begin_if_due();
	if (survey.phase == AWAITS_METADATA && ks_client_try_refresh(survey.stale_metadata))
	{
		ks_topic_absorb_metadata();
		ask_questions();
	}
	if (survey.phase == AWAITS_ANSWERS && has_answers())
		finish();
}

void
ks_survey_start(void)
{
	due_us = ks_now_us() + SHORTEST_INTERVAL_US;
	ks_loop_add_service(serve);
}

void
ks_survey_hasten(void)
{
	if (earliest_us >= due_us)
		return;
	due_us = earliest_us;
	ks_loop_wake_by(due_us);
}

void
ks_survey_await(KsTopic *topic)
{
	needed = topic;
	ks_loop_wake_by(0);
	while (needed != NULL)
		ks_loop_wait();
}

void
ks_survey_answer_flush(const KsEpochDone *done)
{
	if (flush.flush_number == 0)
		flush_us = ks_now_us();
	flush = *done;
	if (!has_topic_watched(KS_WATCH_ALWAYS))
		send_flush_done(&flush);
	ks_loop_wake_by(0);
}
