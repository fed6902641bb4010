test_programs += executable('table_tool', 'table_tool.c', dependencies: control, build_by_default: false)
