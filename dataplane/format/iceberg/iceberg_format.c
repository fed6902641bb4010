/* The cores write typed change files, as for format=parquet. The table stage makes Iceberg tables of them. */
#include "dataplane/format/parquet/change_schema.h"
#include "dataplane/format/parquet/parquet_format.h"

static bool choose(const struct format_request *request, struct format_choice *choice, struct error *error)
{
    if (request->sends_messages)
        return error_set(error, ERROR_USAGE,
                         "format=iceberg is for tables; leave it out, or write to a folder or to S3");
    if (request->diff)
        return error_set(error, ERROR_USAGE, "a table of format=iceberg has no old rows; leave out diff");
    return parquet_choose_files(request, choice, error);
}

static const char *describe(const struct file_format *files)
{
    uint8_t numeric = files->settings[PARQUET_SETTING_NUMERIC];
    return numeric == WIDE_NUMERIC_DOUBLE    ? "format=iceberg --with wide_numeric=double"
           : numeric == WIDE_NUMERIC_DECIMAL ? "format=iceberg --with wide_numeric=decimal"
                                             : "format=iceberg --with wide_numeric=string";
}

const struct format iceberg_format = {
    .name = "iceberg",
    .number = 3,
    .suffix = ".parquet",
    .help = "iceberg keeps tables of the current rows",
    .options = parquet_options,
    .makes_tables = true,
    .deletes_by_value = true,
    .choose = choose,
    .describe = describe,
    PARQUET_ENCODING,
};
