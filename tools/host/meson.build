tidemark_sources += files('bucket_check.c', 'cluster_check.c', 'doctor_command.c', 'findings.c', 'host_checks.c', 'needs.c', 'nic_needs.c', 'setup_command.c')
