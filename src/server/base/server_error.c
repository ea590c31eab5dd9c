/*
 * server_error.c
 *		The one way from a KsError to ereport().
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "server/base/server_error.h"
#include "server/base/text.h"

KsError *
ks_error_make(int sqlstate, const char *object, const char *message, const char *detail,
			  const char *hint)
{
	KsError *err = palloc(sizeof(KsError));

	ks_fail(err, KS_ERROR_PERMANENT, "%s", ks_to_utf8_lossy(message));
	ks_detail(err, "%s", ks_to_utf8_lossy(detail ? detail : ""));
	ks_hint(err, "%s", ks_to_utf8_lossy(hint ? hint : ""));
	err->is_warning = sqlstate == ERRCODE_WARNING;
	err->sqlstate = sqlstate;
	err->object = object;
	err->exact_message = message;
	err->exact_detail = detail;
	err->exact_hint = hint;
	return err;
}

const char *
ks_error_message(const KsError *err)
{
	return err->exact_message ? err->exact_message : ks_string_from_utf8(err->message);
}

const char *
ks_error_detail(const KsError *err)
{
	return err->exact_detail || !err->detail[0] ? err->exact_detail
												: ks_string_from_utf8(err->detail);
}

const char *
ks_error_hint(const KsError *err)
{
	return err->exact_hint || !err->hint[0] ? err->exact_hint : ks_string_from_utf8(err->hint);
}

static int
sqlstate_of(KsErrorKind kind)
{
	switch (kind)
	{
		case KS_ERROR_INVALID:
			return ERRCODE_INVALID_PARAMETER_VALUE;
		case KS_ERROR_FORBIDDEN:
			return ERRCODE_INSUFFICIENT_PRIVILEGE;
		case KS_ERROR_BAD_RECORD:
		case KS_ERROR_UNFIT:
			return ERRCODE_DATA_EXCEPTION;
		case KS_ERROR_PERMANENT:
			return ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
		case KS_ERROR_TRANSIENT:
		case KS_ERROR_FENCED:
			return ERRCODE_CONNECTION_FAILURE;
		case KS_ERROR_NONE:
			break;
	}
	return ERRCODE_SUCCESSFUL_COMPLETION;
}

void
ks_error_raise(const KsError *err)
{
	const char *message;
	const char *detail;
	const char *hint;
	int position = 0;

	if (err == NULL)
		return;
	KS_ASSERT(err->kind != KS_ERROR_NONE);

	/* A conversion may read the catalogs, which is best done before ereport() begins. */
	message = ks_error_message(err);
	detail = ks_error_detail(err);
	hint = ks_error_hint(err);
	if (err->input != NULL)
		position = pg_mbstrlen_with_len(err->input, (int) err->input_offset_bytes) + 1;
	ereport(err->is_warning ? WARNING : ERROR,
			(errcode(err->sqlstate != 0 ? err->sqlstate : sqlstate_of(err->kind)),
			 errmsg_internal("%s", message), detail ? errdetail_internal("%s", detail) : 0,
			 hint ? errhint("%s", hint) : 0, internalerrquery(err->input),
			 internalerrposition(position)));
}

KsError *
ks_error_copy(const KsError *err)
{
	return memcpy(palloc(sizeof(KsError)), err, sizeof(KsError));
}

List *
ks_error_collect(List *errors, KsError *err)
{
	return err != NULL ? lappend(errors, err) : errors;
}
