"""The words by which `sqlReadOnly()` judges a statement."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# SQL Server needs no semicolon before another statement, so these are refused wherever they stand unquoted.
WRITING = _words("""
    insert update delete merge into truncate create alter drop grant revoke deny exec execute set setuser declare use
    begin commit rollback save checkpoint shutdown kill backup restore dbcc reconfigure waitfor while goto bulk
    updatetext writetext raiserror procedure updlock xlock tablock tablockx holdlock
""")

# All that may stand before an opening bracket. Any other word there calls a function whose effects are not known.
BEFORE_BRACKETS = _words("""
    all and any apply array as between by case cube distinct else escape except exists filter from group grouping
    having ilike in index intersect interval is join lateral like limit match against materialized not offset on or
    over partition pivot unpivot rollup row select sets some then top union using values when where with zone

    bit binary char character datetime datetime2 dec decimal float nchar numeric nvarchar time timestamp timestamptz
    varbinary varchar varying

    cast coalesce convert decode greatest if ifnull iif isnull least nullif nvl try_cast try_convert typeof pg_typeof

    array_agg avg bit_and bit_or bool_and bool_or corr count count_big covar_pop covar_samp every group_concat listagg
    max median min mode percentile_cont percentile_disc regr_intercept regr_r2 regr_slope stddev stddev_pop stddev_samp
    stdev string_agg sum total var_pop var_samp variance any_value

    cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number

    abs acos asin atan atan2 cbrt ceil ceiling cos cot degrees div exp floor ln log log10 log2 mod pi pow power radians
    rand random round sign sin sqrt tan trunc width_bucket

    ascii bit_length btrim char_length character_length charindex chr concat concat_ws datalength encode field
    find_in_set format glob hex initcap instr lcase left len length locate lower lpad ltrim md5 mid octet_length overlay
    patindex position printf quote quote_ident quote_literal regexp_count regexp_instr regexp_like regexp_match
    regexp_matches regexp_replace regexp_split_to_array regexp_split_to_table regexp_substr repeat replace reverse right
    rpad rtrim sha1 sha2 sha256 split_part starts_with string_split string_to_array strpos stuff substr substring
    substring_index to_hex translate trim ucase unicode upper

    adddate age convert_tz curdate current_date current_time current_timestamp curtime date date_add date_bin
    date_format date_part date_sub date_trunc dateadd datediff datefromparts datename datepart datetrunc day dayname
    dayofmonth dayofweek dayofyear eomonth extract from_unixtime getdate getutcdate hour julianday last_day make_date
    make_interval make_timestamp minute month monthname now quarter second str_to_date strftime subdate sysdatetime
    timediff timestampadd timestampdiff timezone to_char to_date to_number to_timestamp unix_timestamp unixepoch
    utc_timestamp week weekday year yearweek

    array_append array_cat array_length array_position array_remove array_to_json array_to_string cardinality
    generate_series unnest

    json json_agg json_array json_array_elements json_array_elements_text json_array_length json_arrayagg
    json_build_array json_build_object json_contains json_each json_each_text json_extract json_extract_path
    json_extract_path_text json_group_array json_group_object json_keys json_length json_object json_object_agg
    json_object_keys json_objectagg json_query json_tree json_type json_typeof json_unquote json_valid json_value
    jsonb_agg jsonb_array_elements jsonb_array_elements_text jsonb_array_length jsonb_build_array jsonb_build_object
    jsonb_each jsonb_each_text jsonb_extract_path jsonb_extract_path_text jsonb_object_agg jsonb_object_keys
    jsonb_path_exists jsonb_path_query jsonb_pretty jsonb_typeof row_to_json to_json to_jsonb

    plainto_tsquery to_tsquery to_tsvector ts_headline ts_rank websearch_to_tsquery

    col_description current_database current_schema current_user database format_type obj_description pg_database_size
    pg_get_constraintdef pg_get_expr pg_get_indexdef pg_get_viewdef pg_indexes_size pg_relation_size pg_size_pretty
    pg_table_size pg_total_relation_size pragma_table_info sqlite_version version
""")
