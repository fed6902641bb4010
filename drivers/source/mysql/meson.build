subdir('binlog')
subdir('values')
