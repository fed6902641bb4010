#include "tools/run/kept_rules.h"

#include "drivers/source/column_rules.h"
#include "drivers/source/table/sources.h"

static bool read_dropped(struct column_rules *dropped, const struct arguments *arguments, struct error *error)
{
    VECTOR_EACH (flag, arguments->flags)
        if (strcmp(flag->name, "drop-column-rule") == 0 &&
            !column_rule_parse(VECTOR_PUSH(*dropped), TREATMENT_PLAIN, flag->value, error))
            return error_set(error, ERROR_USAGE,
                             "--drop-column-rule cannot be \"%s\"; it takes a rule's [SCHEMA.]TABLE.COLUMN",
                             flag->value);
    return true;
}

static bool check_source(const struct source_start *start, const struct column_rules *dropped,
                         struct error *error)
{
    struct column_rules earlier = {0};
    struct column_rules given;
    struct buffer missing = {0};
    source_recall_rules(&start->catalog, &earlier);
    column_rules_read(&given, &start->settings.options, error);
    VECTOR_EACH (rule, *dropped)
        if (column_rules_have_namesake(&given, rule))
            error_set(error, ERROR_USAGE, "the rule for %s is both given and dropped; leave one flag out",
                      rule->written);
    VECTOR_EACH (rule, earlier)
        if (!column_rules_cover(&given, rule) && !column_rules_have_namesake(dropped, rule))
            buffer_printf(&missing, " --%s '%s'", column_rule_flag(rule->treatment), rule->written);
    if (missing.length > 0 && error->kind == ERROR_NONE)
        error_set(error, ERROR_FATAL,
                  "the feed has run with%s, and without that it would publish private columns in the clear; "
                  "give each rule again, or lift it with --drop-column-rule and its name",
                  buffer_text(&missing));
    buffer_free(&missing);
    column_rules_free(&given);
    column_rules_free(&earlier);
    return error->kind == ERROR_NONE;
}

bool kept_rules_check(const struct feed *feed, const struct source_flags *sources,
                      const struct arguments *arguments, struct error *error)
{
    struct column_rules dropped = {0};
    bool is_sound = read_dropped(&dropped, arguments, error);
    for (size_t index = 0; is_sound && index < feed->tasks.count; index++) {
        struct source_start start = task_source_start(&feed->tasks.items[index]);
        is_sound = check_source(&start, &dropped, error) || source_flags_blame(sources, index, error);
    }
    column_rules_free(&dropped);
    return is_sound;
}
