#!/bin/sh
# embed.sh FILE...: writes the C source of page.h's list to standard output.
set -eu
echo '#include "control/monitor/page.h"'
echo 'const struct page_file page_files[] = {'
for path in "$@"; do
    case $path in
    *.html) type=text/html ;;
    *.css) type=text/css ;;
    *.js) type=text/javascript ;;
    *.svg) type=image/svg+xml ;;
    *) echo "embed.sh: $path has no known type; add one" >&2 && exit 1 ;;
    esac
    echo "{\"${path##*/}\", \"$type; charset=utf-8\", (const unsigned char[]){"
    od -An -v -tu1 "$path" | sed 's/[0-9][0-9]*/&,/g'
    echo "}, $(wc -c <"$path")},"
done
echo '{0}};'
