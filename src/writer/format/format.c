/*
 * format.c
 *		The table of formats for values.
 */
#include "writer/format/format.h"

static const KsFormat *const formats[] = {
	[KS_FORMAT_JSON] = &ks_format_json,
};

const KsFormat *
ks_format_by_id(KsFormatId id)
{
	return formats[id];
}
