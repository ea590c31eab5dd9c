/*
 * text.c
 *		Encoding conversion for names and messages.  Row values have their own.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"

#include "server/text.h"

const char *
ks_to_utf8(const char *text)
{
	return pg_server_to_any(text, (int) strlen(text), PG_UTF8);
}

static void
append_character(StringInfo out, const char *utf8, int length, Oid conversion)
{
	int encoding = GetDatabaseEncoding();
	unsigned char converted[MAX_MULTIBYTE_CHAR_LEN * MAX_CONVERSION_GROWTH + 1];

	if (length == 1 || encoding == PG_UTF8 || encoding == PG_SQL_ASCII)
		appendBinaryStringInfo(out, utf8, length);
	else if (OidIsValid(conversion) &&
			 pg_do_encoding_conversion_buf(conversion, PG_UTF8, encoding,
										   (unsigned char *) unconstify(char *, utf8), length,
										   converted, sizeof(converted), true) == length)
		appendStringInfoString(out, (char *) converted);
	else
		appendStringInfoChar(out, '?');
}

char *
ks_from_utf8(KsBytes utf8)
{
	Oid conversion = InvalidOid;
	StringInfoData out;

	/* Finding the conversion reads the catalogs. */
	if (GetDatabaseEncoding() != PG_UTF8 && IsTransactionState())
		conversion = FindDefaultConversionProc(PG_UTF8, GetDatabaseEncoding());

	initStringInfo(&out);
	while (utf8.length > 0)
	{
		int available = (int) Min(utf8.length, MAX_MULTIBYTE_CHAR_LEN);
		int length = pg_encoding_verifymbchar(PG_UTF8, utf8.data, available);

		if (length > 0)
			append_character(&out, utf8.data, length, conversion);
		else
		{
			appendStringInfoChar(&out, '?');
			length = 1;
		}
		utf8.data += length;
		utf8.length -= length;
	}
	return out.data;
}

char *
ks_string_from_utf8(const char *utf8)
{
	return ks_from_utf8((KsBytes){utf8, strlen(utf8)});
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
ks_report(int level, const KsError *err)
{
	char *message = ks_string_from_utf8(err->message);
	char *detail = ks_string_from_utf8(err->detail);
	char *hint = ks_string_from_utf8(err->hint);

	ereport(level,
			(errcode(sqlstate_of(err->kind)), errmsg_internal("%s", message),
			 detail[0] ? errdetail_internal("%s", detail) : 0, hint[0] ? errhint("%s", hint) : 0));
}
