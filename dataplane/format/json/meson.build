dataplane_sources += files(
    'geometry.c',
    'json_format.c',
    'json_syntax.c',
    'literal.c',
    'plan.c',
    'reshape.c',
    'row_json.c',
    'row_quick.c',
    'shape.c',
    'tail_line.c',
    'text_avx2.c',
    'text_scalar.c',
)
