/*
 * secrecy.c
 *		Keeps a statement that gives a secret out of the server's log messages.
 *
 * With default settings the server adds the running statement to every error, and to every LOG
 * message too, such as the one that a new slot always causes.  We go by words, not by parsed
 * options, since a statement that fails may be malformed or have a secret under a wrong name.
 */
#include "postgres.h"

#include "access/xact.h"
#include "parser/scansup.h"

#include "common/option_table.h"
#include "common/properties.h"
#include "server/api/secrecy.h"

static emit_log_hook_type next_log_hook;

/* When the last statement with a secret began. */
static TimestampTz secret_statement;

static bool
may_hold_secret(const char *text)
{
	static const char *const words[] = {"user.info", "token", "passw", "secret", "jaas"};
	char *folded = downcase_identifier(text, (int) strlen(text), false, false);
	bool found = false;

	for (const KsProperty *property = ks_property_table; property->name != NULL; property++)
		found |= property->secret && strstr(folded, property->name) != NULL;
	for (const KsOptionSpec *spec = ks_option_table; spec->name != NULL; spec++)
		found |= spec->secret && strstr(folded, spec->name) != NULL;
	for (size_t i = 0; i < lengthof(words); i++)
		found |= strstr(folded, words[i]) != NULL;
	pfree(folded);
	return found;
}

bool
ks_secrecy_guard(const char *text)
{
	if (!may_hold_secret(text))
		return false;
	secret_statement = GetCurrentStatementStartTimestamp();
	return true;
}

/* The context quotes the statements of the functions that called us. */
static void
before_logging(ErrorData *error)
{
	if (secret_statement != 0 && secret_statement == GetCurrentStatementStartTimestamp())
		error->hide_stmt = error->hide_ctx = true;
	if (next_log_hook != NULL)
		next_log_hook(error);
}

void
ks_secrecy_install(void)
{
	next_log_hook = emit_log_hook;
	emit_log_hook = before_logging;
}
