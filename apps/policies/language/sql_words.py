"""The words by which `sqlReadOnly()` judges a statement."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# SQL Server needs no semicolon before another statement, so these are refused wherever they stand unquoted.
WRITING = _words("""
    insert update delete merge into truncate create alter drop grant revoke deny exec execute set setuser declare use
    begin commit rollback save checkpoint shutdown kill backup restore dbcc reconfigure waitfor while goto bulk
    updatetext writetext raiserror procedure updlock xlock tablock tablockx holdlock
""")
# MySQL's index hint and its function. No database starts a statement with these.
HARMLESS_PAIRS = {("use", "index"), ("truncate", "(")}

# All that may stand before an opening bracket. Any other word there calls a function whose effects are not known.
BEFORE_BRACKETS = _words("""
    against all and any apply array as between by case cube distinct else escape except exists filter from group
    grouping having ilike in index intersect interval is join lateral like limit match materialized not offset on or
    over overlaps partition pivot rollup row select sets some then top union unpivot using values when where with zone

    bit binary char character datetime datetime2 dec decimal float nchar numeric nvarchar time timestamp timestamptz
    varbinary varchar varying

    cast coalesce convert decode greatest if ifnull iif isnull least nullif nvl try_cast try_convert typeof pg_typeof

    any_value array_agg avg bit_and bit_or bool_and bool_or corr count count_big covar_pop covar_samp every group_concat
    listagg max median min mode percentile_cont percentile_disc regr_intercept regr_r2 regr_slope std stddev stddev_pop
    stddev_samp stdev string_agg sum total var_pop var_samp variance

    cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number

    abs acos asin atan atan2 cbrt ceil ceiling cos cot degrees div exp floor ln log log10 log2 mod pi pow power radians
    rand random round sign sin sqrt tan trunc truncate width_bucket

    ascii bit_length btrim char_length character_length charindex chr concat concat_ws datalength encode field
    find_in_set format gen_random_uuid glob hex inet_aton inet_ntoa initcap instr lcase left len length levenshtein
    locate lower lpad ltrim md5 mid octet_length overlay patindex position printf quote quote_ident quote_literal
    regexp_count regexp_instr regexp_like regexp_match regexp_matches regexp_replace regexp_split_to_array
    regexp_split_to_table regexp_substr repeat replace reverse right rpad rtrim sha1 sha2 sha256 similarity soundex
    split_part starts_with string_split string_to_array strpos stuff substr substring substring_index to_hex translate
    trim ucase unaccent unicode upper uuid

    adddate addtime age clock_timestamp convert_tz curdate current_date current_time current_timestamp curtime date
    date_add date_bin date_format date_part date_sub date_trunc dateadd datediff datefromparts datename datepart
    datetrunc day dayname dayofmonth dayofweek dayofyear eomonth extract from_days from_unixtime getdate getutcdate hour
    isfinite julianday justify_days justify_hours justify_interval last_day make_date make_interval make_timestamp
    minute month monthname now quarter sec_to_time second str_to_date strftime subdate subtime sysdatetime time_format
    time_to_sec timediff timestampadd timestampdiff timezone to_char to_date to_days to_number to_timestamp
    unix_timestamp unixepoch utc_date utc_timestamp week weekday weekofyear year yearweek

    array_append array_cat array_length array_lower array_position array_remove array_to_json array_to_string
    array_upper cardinality generate_series generate_subscripts unnest

    json json_agg json_array json_array_elements json_array_elements_text json_array_length json_arrayagg
    json_build_array json_build_object json_contains json_each json_each_text json_extract json_extract_path
    json_extract_path_text json_group_array json_group_object json_keys json_length json_object json_object_agg
    json_object_keys json_objectagg json_overlaps json_query json_search json_set json_to_record json_to_recordset
    json_tree json_type json_typeof json_unquote json_valid json_value jsonb_agg jsonb_array_elements
    jsonb_array_elements_text jsonb_array_length jsonb_build_array jsonb_build_object jsonb_each jsonb_each_text
    jsonb_extract_path jsonb_extract_path_text jsonb_object_agg jsonb_object_keys jsonb_path_exists jsonb_path_query
    jsonb_path_query_array jsonb_path_query_first jsonb_pretty jsonb_set jsonb_strip_nulls jsonb_to_record
    jsonb_to_recordset jsonb_typeof row_to_json to_json to_jsonb

    plainto_tsquery to_tsquery to_tsvector ts_headline ts_rank websearch_to_tsquery

    col_description current_database current_schema current_setting current_user database format_type
    has_schema_privilege has_table_privilege obj_description pg_column_size pg_database_size pg_get_constraintdef
    pg_get_expr pg_get_functiondef pg_get_indexdef pg_get_triggerdef pg_get_userbyid pg_get_viewdef pg_indexes_size
    pg_relation_size pg_size_pretty pg_table_is_visible pg_table_size pg_total_relation_size pragma_foreign_key_list
    pragma_index_info pragma_index_list pragma_table_info pragma_table_xinfo sqlite_version to_regclass version
""")
