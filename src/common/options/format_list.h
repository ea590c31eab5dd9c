/*
 * format_list.h
 *		One row for each format.
 *
 * Like the server's rmgrlist.h, this has no include guard.  Its readers define KS_FORMAT() to make
 * the ids, the traits, the choices of the options, and the writer's table of encoders.
 *
 * KS_FORMAT(id, name in options, where it may be used, the writer's KsFormat, KsFormatTraits...)
 */
/* clang-format off */

KS_FORMAT(KS_FORMAT_TEXT, "text", KS_FOR_KEYS, ks_format_text,
		  .has_fields = false)

KS_FORMAT(KS_FORMAT_JSON, "json", KS_FOR_KEYS | KS_FOR_VALUES, ks_format_json,
		  .has_fields = true,
		  .has_mixed_maps = true,
		  .is_json = true,
		  .takes_value_column = true)

KS_FORMAT(KS_FORMAT_AVRO, "avro", KS_FOR_KEYS | KS_FOR_VALUES, ks_format_avro,
		  .has_fields = true,
		  .has_mixed_maps = true,
		  .has_schema = true,
		  .has_avro_schema = true)

KS_FORMAT(KS_FORMAT_PROTOBUF, "protobuf", KS_FOR_KEYS | KS_FOR_VALUES, ks_format_protobuf,
		  .has_fields = true,
		  .has_schema = true,
		  .numbers_fields = true,
		  .needs_table_to_decode = true)

KS_FORMAT(KS_FORMAT_CSV, "csv", KS_FOR_VALUES, ks_format_csv,
		  .needs_copy_text = true)

KS_FORMAT(KS_FORMAT_RAW, "raw", KS_FOR_KEYS | KS_FOR_VALUES, ks_format_raw,
		  .is_one_column = true,
		  .takes_value_column = true)
