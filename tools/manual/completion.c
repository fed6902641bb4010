#include "tools/manual/manual.h"

/* It follows the tables, which are `flags` by command, and `options` by name. A flag is NAME=WORD if it takes
 * a value. The line is split anew, as bash breaks words at = and :, and replaces only the last piece. */
static const char completer[] =
    "    local line=${COMP_LINE:0:COMP_POINT} words current='' command=. word value='' choices=''\n"
    "    read -ra words <<<\"$line\"\n"
    "    [[ $line == *[[:space:]] ]] || { current=${words[-1]}; unset 'words[-1]'; }\n"
    "    for word in \"${words[@]:1:2}\"; do\n"
    "        [[ ${flags[$command]+known} || $command$word == .help ]] || command+=\"$word \"\n"
    "    done\n"
    "    local flag=${words[-1]}\n"
    "    [[ $current != --*=* ]] || { flag=${current%%=*}; current=${current#*=}; }\n"
    "    [[ ${flags[$command]-} != *\" $flag=\"* ]] || value=${flags[$command]#*\" $flag=\"}\n"
    "    [[ $value || $current == -* ]] || value=${operands[$command]-}\n"
    "    case ${value%% *} in\n"
    "    FILE | SOCKET) compopt -o default 2>/dev/null ;;\n"
    "    FOLDER* | SINK | URI) compopt -o dirnames 2>/dev/null ;;\n"
    "    OPTION=VALUE)\n"
    "        if [[ $current == ?*=* ]]; then\n"
    "            choices=${options[${current%%=*}]-} current=${current#*=}\n"
    "        else\n"
    "            choices=$(printf '%s= ' \"${!options[@]}\")\n"
    "            compopt -o nospace 2>/dev/null\n"
    "        fi\n"
    "        ;;\n"
    "    '')\n"
    "        if [[ ${flags[$command]+known} ]]; then\n"
    "            read -ra words <<<\"${flags[$command]}\"\n"
    "            choices=\"${words[*]%%=*} --help\"\n"
    "        else\n"
    "            for word in \"${!flags[@]}\"; do\n"
    "                [[ $word != \"$command\"* ]] || { word=${word#\"$command\"}; choices+=\" ${word%% *}\"; "
    "}\n"
    "            done\n"
    "        fi\n"
    "        [[ $command != . ]] || choices+=' --help --version'\n"
    "        ;;\n"
    "    esac\n"
    "    mapfile -t COMPREPLY < <(compgen -W \"$choices\" -- \"$current\" | sort -u)\n";

static void print_command(const struct subcommand *command, FILE *output)
{
    char *key = command->is_program ? text_copy(".") : text_format(".%s ", command->name);
    fprintf(output, "    flags['%s']='", key);
    for (const struct flag *flag = command->flags; flag->name != NULL; flag++)
        fprintf(output, " --%s%s%s", flag->name, flag->value != NULL ? "=" : "",
                flag->value != NULL ? flag->value : "");
    fputs("'\n", output);
    if (command->operand != NULL)
        fprintf(output, "    operands['%s']='%s'\n", key, command->operand);
    free(key);
}

/* Of NAME=A|B the choices are A and B; any other value is a placeholder. */
static void print_options(const struct subcommand *command, struct text_list *printed, FILE *output)
{
    struct text_list lines = manual_more_help(command);
    VECTOR_EACH (line, lines) {
        if (strspn(*line, " ") != 2)
            continue;
        char *rest = *line + 2;
        char *values = strsep(&rest, " ");
        const char *name = strsep(&values, "=");
        if (values == NULL || text_list_has(printed, name))
            continue;
        text_list_add(printed, name);
        bool has_choices = strchr(values, '|') != NULL;
        for (char *bar = values; (bar = strchr(bar, '|')) != NULL;)
            *bar = ' ';
        fprintf(output, "    options['%s']='%s'\n", name, has_choices ? values : "");
    }
    text_list_free(&lines);
}

void manual_print_completion(const struct manual *manual, FILE *output)
{
    fprintf(output, "# Printed by `%s --help=bash`.\n_%s() {\n    local -A flags=() operands=() options=()\n",
            manual->program, manual->program);
    struct text_list options = {0};
    for (size_t group = 0; group < manual->group_count; group++)
        for (const struct subcommand *const *each = manual->groups[group].commands; *each != NULL; each++) {
            print_command(*each, output);
            print_options(*each, &options, output);
        }
    text_list_free(&options);
    fprintf(output, "%s}\ncomplete -F _%s %s\n", completer, manual->program, manual->program);
}
