/*
 * test_options.c
 *		Options, the properties that reach librdkafka, and topic names.
 */
#include "common/base/alloc.h"
#include "common/options/client_settings.h"
#include "common/options/option_table.h"
#include "common/options/parse.h"
#include "common/options/properties.h"
#include "common/options/rules.h"
#include "common/options/topic_name.h"
#include "tap.h"

#define BROKERS \
	{ \
		"bootstrap.servers", "kafka:9092" \
	}
#define LIST(...) \
	(&(KsOptionList){(KsOption[]){__VA_ARGS__}, \
					 sizeof((KsOption[]){__VA_ARGS__}) / sizeof(KsOption)})

static KsError err;

static bool
equal(const char *a, const char *b)
{
	return a != NULL && strcmp(a, b) == 0;
}

static bool
spelt(const char *name, const char *value, const char *expected)
{
	char *canonical = ks_option_canonical_value(name, value, &err);
	bool as_expected = expected ? equal(canonical, expected) : canonical == NULL;

	ks_free(canonical);
	return as_expected;
}

static bool
refused(const char *name, const char *value)
{
	return spelt(name, value, NULL) && err.kind == KS_ERROR_INVALID;
}

static bool
advised(const char *name, const char *advice)
{
	return ks_option_canonical_name(name, &err) == NULL && strstr(err.hint, advice) != NULL;
}

static bool
sensible(const KsOptionList *list)
{
	KsSinkOptions options;
	bool accepted = ks_sink_options_parse(list, &options, &err) &&
					ks_options_check(&options, &options.table_defaults, &err);

	ks_sink_options_free(&options);
	return accepted;
}

static bool
allowed_to_all(const KsOptionList *list)
{
	KsSinkOptions options;
	bool allowed = ks_sink_options_parse(list, &options, &err) &&
				   ks_options_check_unprivileged(list, &options, &err);

	ks_sink_options_free(&options);
	return allowed;
}

static void
test_defaults(void)
{
	KsSinkOptions options;

	CHECK(ks_sink_options_parse(&(KsOptionList){0}, &options, &err));
	CHECK(options.bootstrap_servers == NULL &&
		  equal(ks_options_topic(&options.table_defaults), "{schema}.{table}"));
	CHECK(options.table_defaults.topic_create && options.table_defaults.topic_partitions == -1);
	CHECK(options.table_defaults.snapshot == KS_SNAPSHOT_INITIAL &&
		  options.guarantee == KS_AT_LEAST_ONCE);
	CHECK(options.table_defaults.partitioner == KS_PARTITIONER_KEY_HASH &&
		  options.table_defaults.key_columns.count == 0);
	CHECK(options.acks == -1 && options.max_in_flight == 5 && options.retries == 2147483647);
	CHECK(options.epoch_interval_ms == 100 && options.batch_rows == 1000);
	CHECK(equal(options.compression, "none"));
	ks_sink_options_free(&options);
}

static void
test_table_is_consistent(void)
{
	for (const KsOptionSpec *spec = ks_option_table; spec->name != NULL; spec++)
	{
		CHECK(ks_option_find(spec->name) == spec && ks_property_find(spec->name) == NULL);
		CHECK(spec->default_value == NULL ||
			  spelt(spec->name, spec->default_value, spec->default_value));
		CHECK(spec->type != &ks_integer_option || spec->default_value != NULL);
		CHECK(!spec->per_table || spec->offset < sizeof(KsTableOptions));
		CHECK(ks_option_is_secret(spec->name) == spec->secret);
		CHECK(spec->superuser_only ==
			  (strstr(spec->name, ".location") != NULL || strstr(spec->name, ".file") != NULL));
		CHECK(spec->secret || strstr(spec->name, "password") == NULL);
	}
	for (const KsProperty *property = ks_property_table; property->name != NULL; property++)
	{
		CHECK(ks_property_find(property->name) == property);
		CHECK(property->superuser_only || strstr(property->name, ".location") == NULL);
		CHECK(property->quantity != NULL ||
			  (strstr(property->name, ".ms") == NULL && strstr(property->name, ".bytes") == NULL));
		CHECK(property->secret || strstr(property->name, "password") == NULL);
	}
}

static void
test_values_reach_their_fields(void)
{
	KsSinkOptions options;

	CHECK(
		ks_sink_options_parse(LIST({"key.column", "a, \"b,\"\"c\" "}, {"acks", "1"},
								   {"topic.config.retention.ms", "5"}, {"sasl.mechanisms", "PLAIN"},
								   {"max.in.flight.requests", "10"}, {"compression.type", "LZ4"}),
							  &options, &err));
	CHECK(options.table_defaults.key_columns.count == 2 &&
		  equal(options.table_defaults.key_columns.names[0], "a") &&
		  equal(options.table_defaults.key_columns.names[1], "b,\"c"));
	CHECK(options.acks == 1 && options.max_in_flight == 5 && equal(options.compression, "lz4"));
	CHECK(equal(ks_option_list_get(&options.table_defaults.topic_config, "retention.ms"), "5"));
	CHECK(equal(ks_option_list_get(&options.properties, "sasl.mechanism"), "PLAIN"));
	ks_sink_options_free(&options);
}

static void
test_canonical_spelling(void)
{
	CHECK(spelt("delivery.guarantee", "Exactly_Once", "exactly-once"));
	CHECK(spelt("acks", "-1", "all"));
	CHECK(spelt("topic.create", "OFF", "false"));
	CHECK(spelt("linger.ms", " +007 ", "7"));
	CHECK(spelt("key.column", " Id , \"b\" , c d", "Id,b,\"c d\""));
	CHECK(spelt("bootstrap.servers", "a:1, [::1]:2 ,SSL://b", "a:1,[::1]:2,SSL://b"));
}

static void
test_bad_values(void)
{
	CHECK(refused("flush.batch.size", "0") && refused("flush.batch.size", "65537"));
	CHECK(refused("linger.ms", "") && refused("linger.ms", "5m") && refused("linger.ms", "1.0"));
	CHECK(refused("retries", "4294967297") && refused("retries", "99999999999999999999"));
	CHECK(refused("topic.partitions", "0") && refused("topic.partitions", "-2"));
	CHECK(refused("topic.create", "maybe") && refused("acks", "2"));
	CHECK(refused("key.column", "") && refused("key.column", "a,") && refused("key.column", "a,a"));
	CHECK(refused("key.column", "\"a") && refused("key.column", "\"a\"b"));
	CHECK(refused("topic", "a b") && refused("topic", "..") && refused("topic", "{tabel}"));
	CHECK(refused("progress.topic", "{table}") && refused("topic.config.", "1"));
	CHECK(refused("bootstrap.servers", "a:b") && refused("bootstrap.servers", "a:65536"));
	CHECK(refused("bootstrap.servers", "a:1 b:2") && refused("bootstrap.servers", "[::1"));
	CHECK(refused("bootstrap.servers", "me:hunter2@a:1") && !strstr(err.message, "hunter2"));
	CHECK(refused("skipped.operations", "r") && refused("skipped.operations", "c,") &&
		  refused("skipped.operations", ""));
}

static void
test_units(void)
{
	CHECK(spelt("linger.ms", "1.5s", "1500") && spelt("linger.ms", "1500us", "2"));
	CHECK(spelt("linger.ms", ".5 MIN", "30000") && spelt("linger.ms", "0s", "0"));
	CHECK(spelt("batch.size", "1\xC2\xA0MiB\r\n", "1048576") && spelt("retries", "1_000", "1000"));
	CHECK(spelt("request.timeout.ms", "010", "10") && spelt("broker.address.ttl", "1h", "3600000"));
	CHECK(spelt("sasl.oauthbearer.assertion.claim.exp.seconds", "5min", "300"));
	CHECK(spelt("sasl.oauthbearer.assertion.claim.exp.seconds", "2000ms", "2"));
	CHECK(spelt("topic.config.retention.ms", "-1", "-1"));
	CHECK(spelt("topic.config.flush.ms", "9223372036854775807", "9223372036854775807"));
	CHECK(spelt("topic.config.retention.bytes", "2TB", "2199023255552"));
	CHECK(spelt("topic.config.cleanup.policy", "7d", "7d"));
}

static void
test_bad_numbers(void)
{
	static const char *const durations[] = {
		"",
		" ",
		"s",
		".",
		"-",
		"5m",
		"5 s s",
		"5s5",
		"1,000",
		"1.000",
		"1 000",
		"1e3",
		"0x10",
		"1_",
		"1__0",
		"1._5s",
		"5MB",
		"-1d",
		"100us",
		"1h30min",
		"9223372036854775808",
		"9999999999999999d",
		"-9223372036854775808",
	};

	for (size_t i = 0; i < sizeof(durations) / sizeof(durations[0]); i++)
		CHECK(refused("linger.ms", durations[i]) &&
			  refused("connections.max.idle.ms", durations[i]) &&
			  refused("topic.config.retention.ms", durations[i]));
	CHECK(refused("flush.batch.size", "1kB") && refused("batch.num.messages", "10k"));
	CHECK(refused("message.max.bytes", "30s") && refused("message.max.bytes", "4294968296"));
	CHECK(refused("topic.config.segment.bytes", "2GB"));
	CHECK(refused("topic.config.min.insync.replicas", "2x"));
}

static void
test_ratio(void)
{
	static const char name[] = "topic.config.min.cleanable.dirty.ratio";

	CHECK(spelt(name, " 0.25 ", "0.25") && spelt(name, ".5", ".5") && spelt(name, "0", "0"));
	CHECK(spelt(name, "1", "1") && spelt(name, "1.0", "1.0"));
	CHECK(refused(name, "") && refused(name, ".") && refused(name, "0,5") && refused(name, "50%"));
	CHECK(refused(name, "1.1") && refused(name, "10") && refused(name, "0.5.1"));
}

static void
test_advice_on_names(void)
{
	CHECK(advised("bootstrap_server", "\"bootstrap.servers\""));
	CHECK(advised("LINGER.MS", "\"linger.ms\"") && advised("sasl.pasword", "\"sasl.password\""));
	CHECK(advised("sesion.timeout.ms", "\"session.timeout.ms\""));
	CHECK(advised("ssl.truststore.location", "\"ssl.ca.pem\""));
	CHECK(advised("zzzzzzzz", "kafka_sink.options") && advised("", "kafka_sink.options"));
}

/*
 * Is the translation this?  It reads "name=value name reset", and "skipped" if it is passed over.
 */
static bool
translated(const char *name, const char *value, const char *expected)
{
	KsTranslation translation;
	char text[512] = "";

	if (!ks_client_setting_translate(name, value, &translation, &err))
		return expected == NULL && err.kind == KS_ERROR_INVALID;
	for (int i = 0; i < translation.count; i++)
	{
		const KsOption *option = &translation.options[i];

		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s%s%s%s", i > 0 ? " " : "",
				 option->name, option->value ? "=" : " reset", option->value ? option->value : "");
		ks_free((char *) option->value);
	}
	if (translation.passed_over != NULL)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%sskipped", text[0] ? " " : "");
	return equal(expected, text);
}

static void
test_client_settings_are_consistent(void)
{
	for (const KsClientSetting *setting = ks_client_settings; setting->name != NULL; setting++)
	{
		bool is_property = setting->values != NULL && setting->refusal == NULL;

		/* No row may hide one of our own names, or another row. */
		CHECK(ks_option_find(setting->name) == NULL);
		CHECK((ks_property_find(setting->name) != NULL) == is_property);
		for (const KsClientSetting *other = ks_client_settings; other < setting; other++)
			CHECK(!equal(other->name, setting->name));

		CHECK(setting->option == NULL ||
			  equal(ks_option_canonical_name(setting->option, &err), setting->option));
		CHECK((setting->reason != NULL) == (setting->option == NULL || setting->values != NULL));
		for (const KsSettingValue *value = setting->values; value && value->written; value++)
		{
			/* A refusal quotes the value. */
			CHECK(setting->option == NULL || !ks_option_is_secret(setting->option));
			CHECK(value->meant == NULL || spelt(setting->option, value->meant, value->meant));
		}
	}
}

static void
test_client_settings(void)
{
	CHECK(translated("acks", "all", "acks=all") && translated("acks", NULL, "acks reset"));
	CHECK(translated("compression.codec", "lz4", "compression.type=lz4"));
	CHECK(translated("compression.codec", NULL, "compression.type reset"));
	CHECK(translated("spring.kafka.properties.basic.auth.user.info", "a:b",
					 "schema.registry.basic.auth.user.info=a:b"));
	CHECK(translated("group.id", "g", "skipped") && translated("group.id", NULL, "skipped"));
	CHECK(translated("enable.idempotence", "True", "skipped"));
	CHECK(translated("enable.idempotence", "false", NULL) &&
		  translated("enable.idempotence", "", NULL));
	CHECK(translated("basic.auth.credentials.source", "SASL_INHERIT", NULL));
	CHECK(translated("value.serializer", "io.confluent.kafka.serializers.KafkaAvroSerializer",
					 "format=avro"));
	CHECK(translated("value.serializer", NULL, "skipped"));
	CHECK(
		translated("key.serializer", "org.apache.kafka.common.serialization.LongSerializer", NULL));
	CHECK(translated("client.dns.lookup", "use_all_dns_ips", "client.dns.lookup reset skipped"));
	CHECK(translated("client.dns.lookup", NULL, "client.dns.lookup reset"));
	CHECK(translated("client.dns.lookup", "resolve_canonical_bootstrap_servers_only",
					 "client.dns.lookup=resolve_canonical_bootstrap_servers_only"));
	CHECK(spelt("partitioner", "murmur2_random", "key-hash"));
}

#define PLAIN "org.apache.kafka.common.security.plain.PlainLoginModule"
#define SCRAM "org.apache.kafka.common.security.scram.ScramLoginModule"

static void
test_jaas(void)
{
	static const char *const same[] = {
		PLAIN " required username='me' password='hunter2';",
		"  " PLAIN "   required   password = \"hunter2\"   username = \"me\" ;\n",
		SCRAM " REQUIRED \\\n\tusername=me \\\r\n\tpassword=hunter2;",
		"kafkashaded." PLAIN " required username\\=\"me\" password\\=\"hunter2\";",
	};
	static const char *const unreadable[] = {
		"",
		"password=hunter2",
		PLAIN " username='me' password='hunter2';",
		PLAIN " required password='hunter2';",
		PLAIN " required username='hunter2';",
		PLAIN " required username='me' password='hunter2\\\\';",
		PLAIN " required username='me' password='hunter2\n';",
		PLAIN " required username='me' password='hunter2\";",
		PLAIN " required username='me' password=hunter2/+;",
		PLAIN " required username='me' password=;",
		PLAIN " required username='me' password='a' password='hunter2';",
		PLAIN " required username='me' password='a' hunter2;",
		PLAIN " required username='me' password='a'; hunter2",
		SCRAM " required username='me' password='hunter2' tokenauth=true;",
		"com.example.LoginModule required username='me' password='hunter2';",
	};

	for (size_t i = 0; i < KS_LENGTHOF(same); i++)
	{
		CHECK(translated("sasl.jaas.config", same[i], "sasl.username=me sasl.password=hunter2"));

		/* What was cut short in pasting never gives a shorter password. */
		for (size_t length = 0; length < strcspn(same[i], ";"); length++)
		{
			char *cut = ks_bytes_to_string((KsBytes){same[i], length});

			CHECK(translated("sasl.jaas.config", cut, NULL));
			ks_free(cut);
		}
	}
	CHECK(translated("sasl.jaas.config",
					 PLAIN " required username=\"$it's\" password='a/*b//+=; \"é';",
					 "sasl.username=$it's sasl.password=a/*b//+=; \"é"));
	CHECK(translated("sasl.jaas.config", NULL, "sasl.username reset sasl.password reset"));
	for (size_t i = 0; i < KS_LENGTHOF(unreadable); i++)
	{
		CHECK(translated("sasl.jaas.config", unreadable[i], NULL));
		CHECK(strstr(err.hint, "\"sasl.username\"") != NULL);
		CHECK(strstr(err.message, "hunter2") == NULL && strstr(err.detail, "hunter2") == NULL);
	}
}

static void
test_no_way_round_our_own_options(void)
{
	static const char *const names[] = {
		"topic.acks",		  "topic.request.required.acks", "request.required.acks",
		"message.timeout.ms", "topic.message.timeout.ms",	 "enable.idempotence",
		"max.in.flight",	  "queue.buffering.max.kbytes",	 "queue.buffering.max.messages",
		"queuing.strategy",	  "metadata.broker.list",		 "test.mock.num.brokers",
	};

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		CHECK(refused(names[i], "1"));
}

static void
test_privileged_properties(void)
{
	CHECK(allowed_to_all(LIST({"security.protocol", "SSL"}, {"ssl.ca.pem", "x"})));
	CHECK(allowed_to_all(LIST({"security.protocol", "sasl_ssl"}, {"sasl.mechanisms", "PLAIN"})));
	CHECK(!allowed_to_all(LIST({"security.protocol", "SASL_PLAINTEXT"})));
	CHECK(!allowed_to_all(LIST({"sasl.mechanisms", "GSSAPI"})));
	CHECK(!allowed_to_all(LIST({"sasl.mechanism", "OAUTHBEARER"})));
	CHECK(!allowed_to_all(LIST({"plugin.library.paths", "x"})));
	CHECK(!allowed_to_all(LIST({"sasl.kerberos.kinit.cmd", "x"})));
	CHECK(!allowed_to_all(LIST({"ssl.key.location", "x"})) && err.kind == KS_ERROR_FORBIDDEN);
}

static void
test_options_together(void)
{
	CHECK(sensible(LIST(BROKERS)) && !sensible(LIST({"topic", "t"})));
	CHECK(sensible(LIST(BROKERS, {"partitioner", "explicit"}, {"partition.column", "p"})));
	CHECK(!sensible(LIST(BROKERS, {"partitioner", "explicit"})));
	CHECK(!sensible(LIST(BROKERS, {"partition.column", "p"})));
	CHECK(!sensible(LIST(BROKERS, {"delivery.guarantee", "exactly-once"}, {"acks", "1"})));
	CHECK(!sensible(
		LIST(BROKERS, {"delivery.guarantee", "exactly-once"}, {"epoch.interval.ms", "60000"})));
	CHECK(!sensible(LIST(BROKERS, {"linger.ms", "120000"})));
}

static void
test_lists_cross_the_wire(void)
{
	KsOptionList list = {0};
	KsBuffer bytes;

	ks_option_list_set(&list, "a", "1");
	ks_option_list_set(&list, "b", "2");
	ks_option_list_set(&list, "c", "3");
	ks_option_list_set(&list, "c", "");
	ks_option_list_remove(&list, "a");
	ks_buffer_init(&bytes);
	ks_put_option_list(&bytes, &list);
	for (size_t length = 0; length <= bytes.length; length++)
	{
		KsReader in = ks_reader((KsBytes){bytes.data, length});
		KsOptionList copy = ks_get_option_list(&in);

		CHECK(ks_reader_done(&in) == (length == bytes.length));
		CHECK(in.failed || (copy.count == 2 && equal(ks_option_list_get(&copy, "c"), "")));
		ks_option_list_free(&copy);
	}
	ks_buffer_free(&bytes);
	ks_option_list_free(&list);
}

static bool
resolves(const char *pattern, const char *table, const char *expected)
{
	char *topic = ks_topic_resolve(
		pattern, &(KsTopicNames){.database = "db", .schema = "public", .table = table});
	bool as_expected =
		ks_topic_fault(topic, false) == NULL && (!expected || equal(topic, expected));

	ks_free(topic);
	return as_expected;
}

/* The hashes are FNV-1a's, computed elsewhere. */
static void
test_topic_names(void)
{
	char long_name[200] = {0};

	CHECK(resolves("{database}.{schema}-{table}", "Orders_1", "db.public-Orders_1"));
	CHECK(resolves("{table}", "pay$out", "pay_out_91aa21e9"));
	CHECK(resolves("{table}", "pay#out", "pay_out_de9fe8e2"));
	CHECK(resolves("{table}", "Größe", "Gr__e_48b3427a"));
	CHECK(resolves("{table}", "..", NULL) && resolves("{table}", "{schema}", NULL));
	memset(long_name, 'x', sizeof(long_name) - 1);
	CHECK(resolves("{table}{table}", long_name, NULL));
}

static void
test_canonical_spelling_is_stable(void)
{
	static const char alphabet[] = "ab1-:,\"\" {}[]";
	uint64_t seed = 1;

	for (int round = 0; round < 20000; round++)
	{
		char value[10] = {0};

		for (uint64_t i = tap_random(&seed) % sizeof(value); i-- > 0;)
			value[i] = alphabet[tap_random(&seed) % (sizeof(alphabet) - 1)];
		for (const KsOptionSpec *spec = ks_option_table; spec->name != NULL; spec++)
		{
			char *canonical =
				spec->choices ? NULL : ks_option_canonical_value(spec->name, value, &err);

			CHECK(canonical == NULL || spelt(spec->name, canonical, canonical));
			ks_free(canonical);
		}
	}
}

static void
test_registry_urls(void)
{
	static const char *const refused[] = {
		"",
		"http",
		"https",
		"http:",
		"http://",
		"http:///a",
		"registry:8081",
		"file:///a",
		"ftp://a",
		"http://a b",
		"http://a:0",
		"http://a/?hunter2",
		"http://a/#b",
		"http://a,",
		"http://me:hunter2@a",
	};

	CHECK(spelt("schema.registry.url", " http://a:1/ , HTTPS://[::1]/b/c//",
				"http://a:1,HTTPS://[::1]/b/c"));
	for (size_t i = 0; i < sizeof(refused) / sizeof(refused[0]); i++)
	{
		CHECK(ks_option_canonical_value("schema.registry.url", refused[i], &err) == NULL);
		CHECK(strstr(err.message, "hunter2") == NULL);
	}
}

static void
test_registry_credentials(void)
{
	CHECK(ks_option_canonical_value("schema.registry.bearer.token", "hunter2\r\nA: b", &err) ==
		  NULL);
	CHECK(strstr(err.message, "hunter2") == NULL);
	CHECK(ks_option_canonical_value("schema.registry.basic.auth.user.info", "hunter2", &err) ==
		  NULL);
	CHECK(strstr(err.message, "hunter2") == NULL);
	CHECK(!sensible(LIST({"bootstrap.servers", "a"}, {"schema.registry.bearer.token", "t"},
						 {"schema.registry.basic.auth.user.info", "a:b"})));
	CHECK(!sensible(LIST({"bootstrap.servers", "a"}, {"schema.registry.ssl.key.pem", "k"})));
	CHECK(allowed_to_all(LIST({"schema.registry.ssl.ca.pem", "c"})));
	CHECK(!allowed_to_all(LIST({"schema.registry.ssl.ca.location", "c"})));
}

int
main(void)
{
	RUN(test_defaults);
	RUN(test_table_is_consistent);
	RUN(test_values_reach_their_fields);
	RUN(test_canonical_spelling);
	RUN(test_bad_values);
	RUN(test_units);
	RUN(test_bad_numbers);
	RUN(test_ratio);
	RUN(test_advice_on_names);
	RUN(test_client_settings_are_consistent);
	RUN(test_client_settings);
	RUN(test_jaas);
	RUN(test_no_way_round_our_own_options);
	RUN(test_privileged_properties);
	RUN(test_options_together);
	RUN(test_lists_cross_the_wire);
	RUN(test_topic_names);
	RUN(test_canonical_spelling_is_stable);
	RUN(test_registry_urls);
	RUN(test_registry_credentials);
	return tap_exit_status();
}
